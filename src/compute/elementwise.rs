//! Applies the functions of `scalar` to whole tensors.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::number::{Complex, Number, total_order_key};
use super::{pieces, scalar};
use crate::op::{Binary, Comparison, Unary};
use crate::tensor::{DType, Tensor};

#[inline(always)]
fn map<T: Number>(x: &Tensor, dtype: DType, function: impl Fn(T) -> T) -> Tensor {
    T::store(dtype, x.shape(), T::load(x).iter().map(|&x| function(x)).collect())
}

#[inline(always)]
fn map_pairs<T: Number>(pair: &[Tensor], dtype: DType, function: impl Fn(T, T) -> T) -> Tensor {
    let (a, b) = (T::load(&pair[0]), T::load(&pair[1]));
    T::store(dtype, pair[0].shape(), a.iter().zip(&*b).map(|(&a, &b)| function(a, b)).collect())
}

pub(super) fn unary(unary: Unary, x: &Tensor, dtype: DType) -> Tensor {
    pieces::zip(dtype, x.shape(), &[x], &|pieces| {
        let x = &pieces[0];
        // Where a function is cheap, choosing it again for each element would be most of the work.
        macro_rules! with_own_loops {
            ($($name:ident)*) => {
                match unary {
                    $(Unary::$name => map(x, dtype, |x| scalar::float_unary(Unary::$name, x)),)*
                    _ => map(x, dtype, |x| scalar::float_unary(unary, x)),
                }
            };
        }
        if let Unary::ReducePrecision { exponent_bits, mantissa_bits } = unary {
            return map(x, dtype, |x| {
                scalar::reduce_precision(x, dtype, exponent_bits, mantissa_bits)
            });
        }
        match x.dtype() {
            DType::C64 => map(x, dtype, |z| scalar::complex_unary(unary, z)),
            from if from.is_float() => with_own_loops!(Abs Neg Square Relu Relu6 HardSwish),
            from => map(x, dtype, |x| scalar::integer_unary(unary, from, x)),
        }
    })
}

pub(super) fn binary(
    binary: Binary,
    a: &Tensor,
    b: &Tensor,
    dtype: DType,
    shape: &[usize],
) -> Tensor {
    if binary == Binary::FloorDiv && dtype.is_float() {
        // The quotient is rounded to its own type first, as the frameworks do.
        return unary(Unary::Floor, &self::binary(Binary::Div, a, b, dtype, shape), dtype);
    }
    pieces::zip(dtype, shape, &[a, b], &|pair| match (dtype, binary) {
        (DType::F32, Binary::Add) => map_pairs(pair, dtype, |a: f32, b| a + b),
        (DType::F32, Binary::Sub) => map_pairs(pair, dtype, |a: f32, b| a - b),
        (DType::F32, Binary::Mul) => map_pairs(pair, dtype, |a: f32, b| a * b),
        (DType::F32, Binary::Div) => map_pairs(pair, dtype, |a: f32, b| a / b),
        (DType::F32, Binary::Max) => map_pairs(pair, dtype, f32::greater),
        (DType::F32, Binary::Min) => map_pairs(pair, dtype, f32::lesser),
        (DType::C64, _) => map_pairs(pair, dtype, |a, b| scalar::complex_binary(binary, a, b)),
        _ if dtype.is_float() => map_pairs(pair, dtype, |a, b| scalar::float_binary(binary, a, b)),
        _ => map_pairs(pair, dtype, |a, b| scalar::integer_binary(binary, dtype, a, b)),
    })
}

pub(super) fn compare(
    comparison: Comparison,
    total_order: bool,
    a: &Tensor,
    b: &Tensor,
    shape: &[usize],
) -> Tensor {
    fn test<T: Number>(pair: &[Tensor], holds: impl Fn(T, T) -> bool) -> Tensor {
        let (a, b) = (T::load(&pair[0]), T::load(&pair[1]));
        let bits: Vec<u8> = a.iter().zip(&*b).map(|(&a, &b)| u8::from(holds(a, b))).collect();
        Tensor::from_storage(DType::Bool, pair[0].shape(), bits)
    }
    pieces::zip(DType::Bool, shape, &[a, b], &|pair| match a.dtype() {
        DType::C64 => test::<Complex>(pair, |a, b| comparison.holds(a, b)),
        dtype if !dtype.is_float() => test::<i128>(pair, |a, b| comparison.holds(a, b)),
        _ if total_order => {
            test(pair, |a, b| comparison.holds(total_order_key(a), total_order_key(b)))
        }
        _ => test::<f64>(pair, |a, b| comparison.holds(a, b)),
    })
}

pub(super) fn select(condition: &Tensor, a: &Tensor, b: &Tensor, shape: &[usize]) -> Tensor {
    fn choose<T: bytemuck::Pod + Send>(pieces: &[Tensor]) -> Tensor {
        let (a, b) = (pieces[1].values::<T>(), pieces[2].values::<T>());
        let cells = pieces[0].bytes().iter().zip(a.iter().zip(&*b));
        let chosen =
            cells.map(|(&condition, (&a, &b))| if condition != 0 { a } else { b }).collect();
        Tensor::from_storage::<T>(pieces[1].dtype(), pieces[1].shape(), chosen)
    }
    let kernel = match a.dtype().size() {
        1 => choose::<u8>,
        2 => choose::<u16>,
        4 => choose::<u32>,
        _ => choose::<u64>,
    };
    pieces::zip(a.dtype(), shape, &[condition, a, b], &kernel)
}

pub(super) fn convert(x: &Tensor, dtype: DType) -> Tensor {
    if x.dtype() == dtype {
        return x.clone();
    }
    pieces::zip(dtype, x.shape(), &[x], &|pieces| {
        let (x, shape) = (&pieces[0], pieces[0].shape());
        match (x.dtype(), dtype) {
            (DType::F32, DType::F16) => {
                let mut halves = vec![f16::ZERO; x.len()];
                halves.convert_from_f32_slice(&x.values());
                Tensor::new(shape, halves)
            }
            (DType::F16, DType::F32) => Tensor::new(shape, x.values::<f16>().to_f32_vec()),
            (DType::BF16, DType::F32) => Tensor::new(shape, x.values::<bf16>().to_f32_vec()),
            // Through `f64` these would be rounded twice.
            (DType::I64 | DType::U64, DType::F32) => {
                Tensor::new(shape, i128::load(x).iter().map(|&value| value as f32).collect())
            }
            (from, to) if from.int_range().is_some() && to.int_range().is_some() => {
                Tensor::from_i64s(to, shape, x.to_i64s().iter().copied())
            }
            _ => f64::store(dtype, shape, x.to_f64s()),
        }
    })
}
