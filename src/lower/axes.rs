//! Small tools for bringing axes into the order that a kernel wants.

use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::Op;
use crate::tensor::{DType, Dim, Shape};

pub(super) fn sizes_of(g: &Graph, x: Value, axes: &[usize]) -> Shape {
    axes.iter().map(|&axis| g.shape(x)[axis].clone()).collect()
}

/// The number of cells that these axes of `x` span.
pub(super) fn extent_of(g: &Graph, x: Value, axes: &[usize]) -> Dim {
    sizes_of(g, x, axes).iter().product()
}

/// Whether putting the axes in this order moves no data.
pub(super) fn is_in_order(g: &Graph, x: Value, order: &[usize]) -> bool {
    order.iter().filter(|&&axis| g.shape(x)[axis] != 1).is_sorted()
}

/// The cells of `x`, read with its axes in `order`, in the given shape.
pub(super) fn arrange(g: &Graph, x: Value, order: &[usize], shape: &[Dim]) -> Result<Value> {
    g.reshape(if is_in_order(g, x, order) { x } else { g.transpose(x, order)? }, shape)
}

/// Puts the axes in the order `before`, `merged`, `after`, with one axis for all of `merged`.
pub(super) fn merge(g: &Graph, x: Value, [before, merged, after]: [&[usize]; 3]) -> Result<Value> {
    let shape = [sizes_of(g, x, before), vec![extent_of(g, x, merged)], sizes_of(g, x, after)];
    arrange(g, x, &[before, merged, after].concat(), &shape.concat())
}

/// 0, 1, ... as an `I32` vector.
pub(super) fn counting(g: &Graph, size: &Dim) -> Result<Value> {
    g.op(Op::Iota(size.clone()), &[])
}

/// A size as an `I32` scalar.
pub(super) fn index(g: &Graph, size: impl Into<Dim>) -> Value {
    g.size(DType::I32, &size.into())
}

/// Does the same to each of an op's operands.
pub(super) fn each(
    values: &[Value],
    change: impl Fn(Value) -> Result<Value>,
) -> Result<Vec<Value>> {
    values.iter().copied().map(change).collect()
}

/// Does the same to each pair of values.
pub(super) fn each_pair(
    left: &[Value],
    right: &[Value],
    join: impl Fn(Value, Value) -> Result<Value>,
) -> Result<Vec<Value>> {
    left.iter().zip(right).map(|(&a, &b)| join(a, b)).collect()
}
