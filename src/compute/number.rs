//! The few types that arithmetic is done in. Every element type widens to one of them.

use std::borrow::Cow;

use super::matmul::Matrix;
use crate::op::Reduction;
use crate::tensor::{DType, Tensor};

pub(super) trait Number: Copy + Default + Send + Sync + 'static {
    fn load(x: &Tensor) -> Cow<'_, [Self]>;

    /// Floats round and integers wrap.
    fn store(dtype: DType, shape: &[usize], values: Vec<Self>) -> Tensor;

    fn add(self, other: Self) -> Self;

    fn mul(self, other: Self) -> Self;

    /// NaN wins. Complex numbers have no order, and the shape rules keep them away.
    fn greater(self, _other: Self) -> Self {
        self
    }

    fn lesser(self, _other: Self) -> Self {
        self
    }

    /// For means, which only floats have.
    fn divided(self, _count: usize) -> Self {
        self
    }

    /// Adds `a * b` to the rows of `result`, which begin `stride` apart.
    fn multiply(a: Matrix<Self>, b: Matrix<Self>, result: &mut [Self], stride: usize) {
        for row in 0..a.rows {
            for (column, cell) in result[row * stride..][..b.columns].iter_mut().enumerate() {
                let terms = (0..a.columns).map(|depth| a.at(row, depth).mul(b.at(depth, column)));
                *cell = terms.fold(*cell, Self::add);
            }
        }
    }

    fn join(self, reduction: Reduction, other: Self) -> Self {
        match reduction {
            Reduction::Sum | Reduction::Mean => self.add(other),
            Reduction::Product => self.mul(other),
            Reduction::Max => self.greater(other),
            Reduction::Min => self.lesser(other),
        }
    }

    fn identity(reduction: Reduction, dtype: DType) -> Self {
        Self::load(&reduction.identity(dtype))[0]
    }
}

/// Calls a generic function with the type that `dtype` widens to; `F32` uses the type given for it.
macro_rules! with_number {
    ($dtype:expr, $single:ty, $function:ident($($argument:expr),* $(,)?)) => {
        match $dtype {
            $crate::tensor::DType::F32 => $function::<$single>($($argument),*),
            $crate::tensor::DType::C64 => $function::<$crate::compute::number::Complex>($($argument),*),
            dtype if dtype.is_float() => $function::<f64>($($argument),*),
            _ => $function::<i128>($($argument),*),
        }
    };
}
pub(super) use with_number;

macro_rules! float_arithmetic {
    ($gemm:path) => {
        fn add(self, other: Self) -> Self {
            self + other
        }

        fn mul(self, other: Self) -> Self {
            self * other
        }

        fn greater(self, other: Self) -> Self {
            let tie = self == other && other.is_sign_negative();
            if self > other || self.is_nan() || tie { self } else { other }
        }

        fn lesser(self, other: Self) -> Self {
            -(-self).greater(-other)
        }

        fn divided(self, count: usize) -> Self {
            self / count as Self
        }

        fn multiply(a: Matrix<Self>, b: Matrix<Self>, result: &mut [Self], stride: usize) {
            if a.rows == 0 || a.columns == 0 || b.columns == 0 {
                return;
            }
            assert!(a.columns == b.rows && b.columns <= stride);
            let result = &mut result[..(a.rows - 1) * stride + b.columns];
            let ((a_cells, a_row, a_column), (b_cells, b_row, b_column)) = (a.raw(), b.raw());
            // SAFETY: `raw` and the slicing above have checked that the last cell of each matrix is
            // inside its slice, and the rows of the result do not overlap.
            unsafe {
                $gemm(
                    a.rows,
                    a.columns,
                    b.columns,
                    1.0,
                    a_cells,
                    a_row,
                    a_column,
                    b_cells,
                    b_row,
                    b_column,
                    1.0,
                    result.as_mut_ptr(),
                    stride as isize,
                    1,
                );
            }
        }
    };
}

/// For `F32` alone.
impl Number for f32 {
    fn load(x: &Tensor) -> Cow<'_, [Self]> {
        x.values()
    }

    fn store(_: DType, shape: &[usize], values: Vec<Self>) -> Tensor {
        Tensor::new(shape, values)
    }

    float_arithmetic!(matrixmultiply::sgemm);
}

impl Number for f64 {
    fn load(x: &Tensor) -> Cow<'_, [Self]> {
        x.to_f64s().into()
    }

    fn store(dtype: DType, shape: &[usize], values: Vec<Self>) -> Tensor {
        match dtype {
            // Borrowing gives the result a buffer of its own size, and lets the loop be vectorised.
            DType::F32 => Tensor::new(shape, values.iter().map(|&value| value as f32).collect()),
            _ => Tensor::from_f64s(dtype, shape, values),
        }
    }

    float_arithmetic!(matrixmultiply::dgemm);
}

/// For booleans and all integers.
impl Number for i128 {
    fn load(x: &Tensor) -> Cow<'_, [Self]> {
        let mask = if x.dtype() == DType::U64 { u64::MAX.into() } else { -1 };
        x.to_i64s().into_iter().map(|value| Self::from(value) & mask).collect()
    }

    fn store(dtype: DType, shape: &[usize], values: Vec<Self>) -> Tensor {
        Tensor::from_i64s(dtype, shape, values.iter().map(|&value| value as i64))
    }

    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn mul(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }

    fn greater(self, other: Self) -> Self {
        self.max(other)
    }

    fn lesser(self, other: Self) -> Self {
        self.min(other)
    }
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct Complex(pub f64, pub f64);

impl Complex {
    pub fn polar(length: f64, angle: f64) -> Self {
        Self(length * libm::cos(angle), length * libm::sin(angle))
    }

    pub fn length(self) -> f64 {
        libm::hypot(self.0, self.1)
    }

    pub fn angle(self) -> f64 {
        libm::atan2(self.1, self.0)
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }

    pub fn conjugate(self) -> Self {
        Self(self.0, -self.1)
    }
}

impl Number for Complex {
    fn load(x: &Tensor) -> Cow<'_, [Self]> {
        match x.dtype() {
            DType::C64 => {
                x.values::<[f32; 2]>().iter().map(|&[a, b]| Self(a.into(), b.into())).collect()
            }
            _ => x.to_f64s().into_iter().map(|real| Self(real, 0.0)).collect(),
        }
    }

    /// A real type takes the real part.
    fn store(dtype: DType, shape: &[usize], values: Vec<Self>) -> Tensor {
        match dtype {
            DType::C64 => {
                Tensor::new(shape, values.iter().map(|z| [z.0 as f32, z.1 as f32]).collect())
            }
            _ => f64::store(dtype, shape, values.iter().map(|z| z.0).collect()),
        }
    }

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }
}

/// An integer that orders floats as -NaN < -inf < -0 < +0 < +inf < +NaN.
pub(super) fn total_order_key(value: f64) -> i128 {
    let bits = value.to_bits() as i64;
    (if bits < 0 { bits ^ i64::MAX } else { bits }).into()
}
