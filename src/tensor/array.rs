//! Arrays in memory.

use std::borrow::Cow;
use std::fmt;

use bytemuck::Pod;
use bytes::Bytes;
use half::{bf16, f16};
use itertools::Itertools;

use super::{DType, Permutation, Type, element_count, transpose};
use crate::error::{Result, ensure};

const _: () = assert!(cfg!(target_endian = "little"), "model files are little-endian");

/// A Rust type that is the in-memory form of a [`DType`].
pub trait Element: Pod + Send + Sync {
    const DTYPE: DType;
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),*) => {
        $(impl Element for $rust { const DTYPE: DType = DType::$dtype; })*
    };
}
elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, [f32; 2] => C64);

/// A row-major array. Cloning and reshaping share the data.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    data: Bytes,
}

pub(super) struct Owner<T>(pub Vec<T>);

impl<T: Pod> AsRef<[u8]> for Owner<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Tensor {
    /// `data` need not be aligned.
    pub fn from_bytes(dtype: DType, shape: &[usize], data: Bytes) -> Result<Self> {
        let wanted = element_count(shape)? * dtype.size();
        ensure!(data.len() == wanted, "{dtype}{shape:?} takes {wanted} bytes, not {}", data.len());
        Ok(Self { dtype, shape: shape.to_vec(), data })
    }

    /// # Panics
    /// If the number of values is not the shape's: the caller computed both.
    pub fn new<T: Element>(shape: &[usize], values: Vec<T>) -> Self {
        Self::from_storage(T::DTYPE, shape, values)
    }

    /// Like [`Tensor::new`], for values held in any type of the right width.
    pub fn from_storage<T: Pod + Send>(dtype: DType, shape: &[usize], values: Vec<T>) -> Self {
        let data = Bytes::from_owner(Owner(values));
        assert_eq!(data.len(), shape.iter().product::<usize>() * dtype.size(), "{dtype}{shape:?}");
        Self { dtype, shape: shape.to_vec(), data }
    }

    /// Converts each number as `Op::Convert` does: floats round to nearest, integers truncate and
    /// saturate.
    pub fn from_f64s(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Self {
        let values = values.into_iter();
        match (dtype, dtype.int_range()) {
            (DType::Bool, _) => Self::from_i64s(dtype, shape, values.map(|v| (v != 0.0).into())),
            (_, Some((low, high))) => {
                Self::from_i64s(dtype, shape, values.map(|v| (v as i128).clamp(low, high) as i64))
            }
            (DType::F16, _) => Self::new(shape, values.map(f16::from_f64).collect()),
            (DType::BF16, _) => Self::new(shape, values.map(bf16::from_f64).collect()),
            (DType::F32, _) => Self::new(shape, values.map(|v| v as f32).collect()),
            (DType::C64, _) => Self::new(shape, values.map(|v| [v as f32, 0.0]).collect()),
            _ => Self::new(shape, values.collect()),
        }
    }

    /// Converts each number as `Op::Convert` does: integers wrap.
    pub fn from_i64s(dtype: DType, shape: &[usize], values: impl IntoIterator<Item = i64>) -> Self {
        let values = values.into_iter();
        let bytes = |values: Vec<i8>| Self::from_storage(dtype, shape, values);
        match dtype {
            DType::Bool => bytes(values.map(|v| (v != 0).into()).collect()),
            DType::I4 => bytes(values.map(|v| (v as i8) << 4 >> 4).collect()),
            DType::I8 | DType::U8 => bytes(values.map(|v| v as i8).collect()),
            DType::I16 | DType::U16 => {
                Self::from_storage(dtype, shape, values.map(|v| v as i16).collect())
            }
            DType::I32 | DType::U32 => {
                Self::from_storage(dtype, shape, values.map(|v| v as i32).collect())
            }
            DType::I64 | DType::U64 => Self::from_storage(dtype, shape, values.collect()),
            _ => Self::from_f64s(dtype, shape, values.map(|v| v as f64).collect::<Vec<_>>()),
        }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn ty(&self) -> Type {
        Type::new(self.dtype, &self.shape)
    }

    pub fn len(&self) -> usize {
        self.data.len() / self.dtype.size()
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.data
    }

    /// The data as any type of the elements' width. It is copied only if it is not aligned.
    pub fn values<T: Pod>(&self) -> Cow<'_, [T]> {
        debug_assert_eq!(size_of::<T>(), self.dtype.size());
        match bytemuck::try_cast_slice(&self.data) {
            Ok(values) => Cow::Borrowed(values),
            Err(_) => Cow::Owned(bytemuck::pod_collect_to_vec(&self.data)),
        }
    }

    fn map<T: Pod, U>(&self, convert: impl Fn(T) -> U) -> Vec<U> {
        self.values::<T>().iter().map(|&value| convert(value)).collect()
    }

    /// Every element as a float; of a complex number, the real part.
    pub fn to_f64s(&self) -> Vec<f64> {
        match self.dtype {
            DType::F16 => self.map(f16::to_f64),
            DType::BF16 => self.map(bf16::to_f64),
            DType::F32 => self.map(<f64 as From<f32>>::from),
            DType::F64 => self.values().into_owned(),
            DType::C64 => self.map(|[real, _]: [f32; 2]| real.into()),
            DType::U64 => self.map(|value: u64| value as f64),
            _ => self.to_i64s().into_iter().map(|value| value as f64).collect(),
        }
    }

    /// Every element as an integer. A `U64` keeps its bits; floats truncate and saturate.
    pub fn to_i64s(&self) -> Vec<i64> {
        match self.dtype {
            DType::I4 | DType::I8 => self.map(<i64 as From<i8>>::from),
            DType::Bool | DType::U8 => self.map(<i64 as From<u8>>::from),
            DType::I16 => self.map(<i64 as From<i16>>::from),
            DType::U16 => self.map(<i64 as From<u16>>::from),
            DType::I32 => self.map(<i64 as From<i32>>::from),
            DType::U32 => self.map(<i64 as From<u32>>::from),
            DType::I64 | DType::U64 => self.values().into_owned(),
            _ => self.to_f64s().into_iter().map(|value| value as i64).collect(),
        }
    }

    /// # Panics
    /// If the number of elements changes.
    #[must_use]
    pub fn reshaped(&self, shape: &[usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.len());
        Self { shape: shape.to_vec(), ..self.clone() }
    }

    /// As many elements of the same type.
    pub(super) fn with_bytes(&self, shape: &[usize], data: Bytes) -> Self {
        Self { data, ..self.reshaped(shape) }
    }

    #[must_use]
    pub fn transposed(&self, permutation: &Permutation) -> Self {
        transpose::transposed(self, permutation)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.ty())?;
        match self.len() {
            9.. => Ok(()),
            _ if self.dtype.int_range().is_some() => {
                write!(f, "{{{}}}", self.to_i64s().iter().join(", "))
            }
            _ => write!(f, "{{{:?}}}", self.to_f64s().iter().map(|&v| v as f32).format(", ")),
        }
    }
}
