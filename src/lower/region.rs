//! Regions on scalars: what they compute, and running them on whole tensors.

use rustc_hash::FxHashMap;

use super::axes::{each, each_pair};
use crate::error::{Result, unsupported};
use crate::graph::{Block, Graph, Value};
use crate::op::{Binary, Op, Reduction, broadcast_shapes};

/// Joins the earlier partial results with the later ones, cell by cell.
pub(super) trait Combine: Fn(&[Value], &[Value]) -> Result<Vec<Value>> {}

impl<F: Fn(&[Value], &[Value]) -> Result<Vec<Value>>> Combine for F {}

/// Runs `region` on each cell of `arguments`, which broadcast.
pub(super) fn apply(g: &Graph, region: &Block, arguments: &[Value]) -> Result<Vec<Value>> {
    let shape = broadcast_shapes(arguments.iter().map(|&x| g.shape(x)))?;
    let mut wide = region.params.iter().copied().zip(arguments.iter().copied()).collect();
    each(&run(g, region, &mut wide)?, |x| g.broadcast_to(x, &shape))
}

/// `wide` has the tensor for each scalar so far. Every branch runs, and each cell selects its own.
fn run(g: &Graph, block: &Block, wide: &mut FxHashMap<Value, Value>) -> Result<Vec<Value>> {
    let widened = |wide: &FxHashMap<Value, Value>, scalars: &[Value]| -> Vec<Value> {
        scalars.iter().map(|x| *wide.get(x).unwrap_or(x)).collect()
    };
    for node in g.nodes(block) {
        let inputs = widened(wide, &node.inputs);
        let on_scalars = node.inputs.iter().chain(&node.outputs).all(|&x| g.rank(x) == 0);
        let outputs = match (&node.op, node.regions.split_last()) {
            (Op::If | Op::Case, Some((last, others))) if on_scalars => {
                let mut chosen = run(g, last, wide)?;
                for (nth, branch) in (0..).zip(others) {
                    let is_taken =
                        if node.op == Op::If { inputs[0] } else { g.eq(inputs[0], nth)? };
                    let select = |own, other| g.select(is_taken, own, other);
                    chosen = each_pair(&run(g, branch, wide)?, &chosen, select)?;
                }
                chosen
            }
            (op, _) if on_scalars && (op.is_elementwise() || matches!(op, Op::Bitcast(_))) => {
                vec![g.elementwise(op.clone(), &inputs)?]
            }
            (op, _) => {
                let place = "a reduction, a comparator or a scatter's combiner";
                return Err(unsupported!("{} inside {place}", op.name())
                    .advise("Write that function with elementwise operations and branches only."));
            }
        };
        wide.extend(node.outputs.iter().copied().zip(outputs));
    }
    Ok(widened(wide, &block.results))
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
