//! One op on tensors.

use crate::error::{Result, unsupported};
use crate::op::Op;
use crate::tensor::Tensor;

pub fn run(op: &Op, _operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Err(unsupported!("{} cannot be evaluated", op.name()))
}
