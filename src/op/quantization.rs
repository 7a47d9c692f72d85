//! How integers stand for real numbers.

use super::Op;
use crate::error::{Result, ensure};
use crate::tensor::{Constant, DType, Dim, Tensor, Type, reshape_groups};

/// `real = scale * (stored - zero_point)`.
///
/// The scales are a constant like any other, so those of a large weight can be found as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quantization {
    pub storage: DType,
    /// The least and greatest stored value.
    pub range: (i64, i64),
    pub granularity: Granularity,
    /// `F32`, one per group of elements, in row-major order of the groups.
    pub scales: Constant,
    /// `I32`, as many as scales.
    pub zero_points: Constant,
    /// On weights: a layer may quantize its float input as it runs, and multiply integers. That loses
    /// precision, so it is only for programs and users that ask for it.
    pub hybrid: bool,
}

/// One scale and zero point for a whole tensor, over all of the storage type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub storage: DType,
    pub scale: f32,
    pub zero_point: i64,
}

/// Which elements share a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Granularity {
    Tensor,
    /// Those at one position along this axis.
    Axis(usize),
    /// Each run of this many along the last axis.
    Blocks(usize),
}

impl Grid {
    /// The least and greatest stored value.
    pub fn range(self) -> (i64, i64) {
        whole_range(self.storage)
    }

    pub fn store(self, real: f32) -> i64 {
        let (low, high) = self.range();
        let steps = (real / self.scale).round_ties_even() as i64;
        steps.saturating_add(self.zero_point).clamp(low, high)
    }

    pub fn real(self, stored: i64) -> f32 {
        (stored - self.zero_point) as f32 * self.scale
    }

    /// Whether storing the number loses no more than a float's rounding.
    pub fn holds(self, real: f32) -> bool {
        (self.real(self.store(real)) - real).abs() <= 1e-4 * self.scale
    }

    /// The same real numbers in another type of the same width.
    #[must_use]
    pub fn stored_as(self, storage: DType) -> Self {
        let zero_point = self.zero_point + whole_range(storage).0 - self.range().0;
        Self { storage, zero_point, ..self }
    }
}

impl From<Grid> for Quantization {
    fn from(grid: Grid) -> Self {
        let scales = Tensor::new(&[1], vec![grid.scale]);
        let zero_points = Tensor::from_i64s(DType::I32, &[1], [grid.zero_point]);
        Self::new(grid.storage, Granularity::Tensor, scales.into(), zero_points.into())
    }
}

fn whole_range(storage: DType) -> (i64, i64) {
    let (low, high) = storage.int_range().unwrap_or_default();
    (low as i64, high.min(i64::MAX.into()) as i64)
}

impl Quantization {
    /// Over the whole range of `storage`, and not hybrid.
    pub fn new(
        storage: DType,
        granularity: Granularity,
        scales: Constant,
        zero_points: Constant,
    ) -> Self {
        let range = whole_range(storage);
        Self { storage, range, granularity, scales, zero_points, hybrid: false }
    }

    pub fn has_whole_range(&self) -> bool {
        self.range == whole_range(self.storage)
    }

    /// Whether every zero point is 0.
    pub fn is_symmetric(&self) -> bool {
        let zero_points = self.zero_points.as_splat().map_or_else(|| self.zero_points.load(), Ok);
        zero_points.is_ok_and(|points| points.bytes().iter().all(|&byte| byte == 0))
    }

    /// Its one scale and zero point, whatever its range.
    pub fn grid(&self) -> Option<Grid> {
        (self.granularity == Granularity::Tensor).then_some(())?;
        let scale = *self.scales.load().ok()?.values::<f32>().first()?;
        let zero_point = self.zero_points.load().ok()?.to_i64s().pop()?;
        Some(Grid { storage: self.storage, scale, zero_point })
    }

    /// The same scales, for what an op that only moves data makes of a tensor of this shape.
    pub fn after(&self, op: &Op, shape: &[Dim]) -> Option<Self> {
        let granularity = match (self.granularity, op) {
            (Granularity::Tensor, _) => Granularity::Tensor,
            (Granularity::Axis(axis), Op::Transpose(order)) => {
                Granularity::Axis(order.inverse()[axis])
            }
            (Granularity::Axis(axis), Op::Reverse(axes)) if !axes.contains(&axis) => {
                self.granularity
            }
            (Granularity::Axis(axis), Op::Slice(spans)) if spans[axis].is_whole(&shape[axis]) => {
                self.granularity
            }
            (Granularity::Axis(axis), Op::Reshape(target)) => {
                let groups = reshape_groups(shape, target);
                let (from, to) = groups.into_iter().find(|group| group.0.contains(&axis))?;
                match (from.len(), to.len()) {
                    (1, 0) => Granularity::Tensor,
                    (1, 1) => Granularity::Axis(to.start),
                    // Rows of a `[blocks, size]` matrix, laid end to end again.
                    _ if (axis, shape.len()) == (0, 2) => {
                        let size = &shape[1];
                        target.last()?.exact_div(size)?;
                        Granularity::Blocks(size.size()?)
                    }
                    _ => return None,
                }
            }
            (Granularity::Blocks(size), Op::Reshape(target)) => {
                target.last()?.exact_div(&size.into()).map(|_| self.granularity)?
            }
            _ => return None,
        };
        Some(Self { granularity, ..self.clone() })
    }

    pub(super) fn check(&self, ty: &Type) -> Result<()> {
        let groups = match self.granularity {
            Granularity::Tensor => Some(Dim::ONE),
            Granularity::Axis(axis) => ty.shape.get(axis).cloned(),
            Granularity::Blocks(size) => (ty.shape.last())
                .and_then(|last| last.exact_div(&size.into()))
                .and_then(|_| ty.elements().exact_div(&size.into())),
        };
        ensure!(
            groups == Some(self.scales.len().into()) && self.zero_points.len() == self.scales.len(),
            "{} scales and {} zero points by {:?} do not fit {ty}",
            self.scales.len(),
            self.zero_points.len(),
            self.granularity
        );
        ensure!(
            self.storage.is_int()
                && self.range.0 <= self.range.1
                && (self.scales.dtype(), self.zero_points.dtype()) == (DType::F32, DType::I32),
            "{self:?} is no quantization"
        );
        Ok(())
    }
}
