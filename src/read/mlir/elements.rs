//! Elements attributes from MLIR's raw storage, which text holds as hex and bytecode as it is.

use bytes::Bytes;
use half::{bf16, f16};

use super::tree::{Attribute, Element, Type};
use crate::error::{Result, ensure, invalid};
use crate::tensor::{Constant, DType, Tensor, element_count};

pub enum Storage {
    Raw(Bytes),
    /// Digits without `0x`.
    Hex(Bytes),
}

impl Storage {
    fn len(&self) -> usize {
        match self {
            Self::Raw(data) => data.len(),
            Self::Hex(digits) => digits.len() / 2,
        }
    }

    fn view(self, dtype: DType, shape: &[usize]) -> Result<Constant> {
        match self {
            Self::Raw(data) => Constant::from_bytes(dtype, shape, data),
            Self::Hex(digits) => Constant::from_hex(dtype, shape, digits),
        }
    }
}

/// Calls `read` with the element type and sizes of `ty`, unless no [`DType`] holds its elements.
pub fn attribute(
    ty: &Type,
    read: impl FnOnce(DType, &[usize]) -> Result<Constant>,
) -> Result<Attribute> {
    let Some((tensor, Ok(dtype))) = ty.as_tensor().ok().map(|tensor| (tensor, tensor.dtype()))
    else {
        return Ok(Attribute::Opaque(format!("a constant of type {ty}").into()));
    };
    let sizes = tensor.sizes().ok_or_else(|| invalid!("a constant has the dynamic type {ty}"))?;
    read(dtype, &sizes).map(Attribute::Elements)
}

/// All the elements, or one for a splat. Booleans may also be packed eight to a byte.
pub fn constant(dtype: DType, sizes: &[usize], storage: Storage) -> Result<Constant> {
    let (count, length) = (element_count(sizes)?, storage.len());
    let is_packed = dtype == DType::Bool && count > 1 && length == count.div_ceil(8);
    if !is_packed && length == dtype.size() && count != 1 {
        return Constant::splat(&constant(dtype, &[], storage)?.load()?, sizes);
    }
    match dtype {
        DType::Bool if is_packed => {
            let (packed, shape) = (storage.view(DType::U8, &[length])?, sizes.to_vec());
            Constant::derived(
                dtype,
                sizes,
                format!("unpack {count} bits"),
                vec![packed],
                move |inputs| {
                    let bytes = inputs[0].bytes();
                    let bits = (0..count).map(|index| bytes[index / 8] >> (index % 8) & 1);
                    Tensor::from_bytes(dtype, &shape, bits.collect())
                },
            )
        }
        DType::Bool | DType::I4 => clean_bytes(dtype, storage.view(DType::U8, sizes)?),
        _ => storage.view(dtype, sizes),
    }
}

/// Booleans or 4-bit integers from a byte each, whatever its spare bits hold.
pub fn clean_bytes(dtype: DType, bytes: Constant) -> Result<Constant> {
    let sizes = bytes.shape().to_vec();
    Constant::elementwise(dtype, &sizes, format!("bytes as {dtype}"), vec![bytes], move |inputs| {
        let values = inputs[0].bytes().iter().map(|&byte| byte.into());
        Ok(Tensor::from_i64s(dtype, inputs[0].shape(), values))
    })
}

/// A dense array, as a list.
pub fn array(element: &Element, count: usize, data: Bytes) -> Result<Attribute> {
    let Element::Plain(dtype) = *element else { return Ok(Attribute::Opaque("an array".into())) };
    let values = Tensor::from_bytes(dtype, &[count], data)?;
    ensure!(dtype != DType::C64, "an array holds complex numbers");
    Ok(Attribute::List(match dtype {
        DType::Bool => values.bytes().iter().map(|&byte| Attribute::Bool(byte != 0)).collect(),
        _ if dtype.is_float() => values.to_f64s().into_iter().map(Attribute::Float).collect(),
        _ => values.to_i64s().into_iter().map(Attribute::Int).collect(),
    }))
}

/// The bits of the `dtype` nearest to `value`.
pub fn float_bits(dtype: DType, value: f64) -> u64 {
    match dtype {
        DType::F16 => f16::from_f64(value).to_bits().into(),
        DType::BF16 => bf16::from_f64(value).to_bits().into(),
        DType::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub fn float_from_bits(dtype: DType, bits: u64) -> f64 {
    match dtype {
        DType::F16 => f16::from_bits(bits as u16).to_f64(),
        DType::BF16 => bf16::from_bits(bits as u16).to_f64(),
        DType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}
