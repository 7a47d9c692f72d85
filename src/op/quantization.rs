//! How integers stand for real numbers.

use super::Op;
use crate::error::{Result, ensure};
use crate::tensor::{Constant, DType, Dim, Type, reshape_groups};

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

impl Quantization {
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
