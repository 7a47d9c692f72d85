//! Regions on scalars: what they compute, and running them on whole tensors.

use super::axes::{each, each_pair};
use crate::error::{Result, unsupported};
use crate::graph::{Block, Graph, Node, Value};
use crate::op::{Binary, Op, Reduction, broadcast_shapes};

/// Joins the earlier partial results with the later ones, cell by cell.
pub(super) trait Combine: Fn(&[Value], &[Value]) -> Result<Vec<Value>> {}

impl<F: Fn(&[Value], &[Value]) -> Result<Vec<Value>>> Combine for F {}

/// Runs `region` on each cell of `arguments`, which broadcast.
pub(super) fn apply(g: &Graph, region: &Block, arguments: &[Value]) -> Result<Vec<Value>> {
    let is_cellwise = |node: &Node| match node.op {
        Op::Bitcast(_) => g.rank(node.inputs[0]) == g.rank(node.output()),
        _ => node.op.is_elementwise() && g.rank(node.output()) == 0,
    };
    if let Some(node) = g.nodes(region).find(|node| !is_cellwise(node)) {
        let name = node.op.name();
        return Err(unsupported!(
            "{name} inside a reduction, a comparator or a scatter's combiner"
        )
        .advise("Write that function with elementwise operations only, such as where for cond."));
    }
    let shape = broadcast_shapes(arguments.iter().map(|&x| g.shape(x)))?;
    each(&g.inline(region, arguments)?, |x| g.broadcast_to(x, &shape))
}

/// A region that takes `(accumulator..., element...)`.
pub(super) fn combiner(g: &Graph, region: &Block) -> impl Combine {
    move |earlier: &[Value], later: &[Value]| apply(g, region, &[earlier, later].concat())
}

pub(super) fn repeating(g: &Graph, reduction: Reduction) -> impl Combine {
    move |earlier: &[Value], later: &[Value]| {
        each_pair(earlier, later, |a, b| g.binary(reduction.binary(), a, b))
    }
}

/// For a combiner whose every result is one op on its own accumulator and element: those ops.
pub(super) fn binaries(g: &Graph, region: &Block) -> Option<Vec<Binary>> {
    let (earlier, later) = region.params.split_at(region.results.len());
    let binary = |(&result, &a, &b): (&Value, &Value, &Value)| {
        let (&Op::Binary(binary), operands) = g.def(result)? else { return None };
        (operands == [a, b] || binary.is_commutative() && operands == [b, a]).then_some(binary)
    };
    itertools::izip!(&region.results, earlier, later).map(binary).collect()
}

/// Like `binaries`, if each of them is a `Reduction`.
pub(super) fn reductions(g: &Graph, region: &Block) -> Option<Vec<Reduction>> {
    let reduction = |(binary, &result)| Reduction::repeating(binary, g.dtype(result));
    binaries(g, region)?.into_iter().zip(&region.results).map(reduction).collect()
}

/// Whether `x` is a constant that changes no result of `reduction`.
pub(super) fn is_identity(g: &Graph, reduction: Reduction, x: Value) -> bool {
    g.splat_element(x) == Some(reduction.identity(g.dtype(x)))
}
