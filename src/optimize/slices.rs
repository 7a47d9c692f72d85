//! Moves a slice ahead of the work whose results it discards, as when only the last token is wanted.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::error::Result;
use crate::graph::{Graph, Node, Value, Values};
use crate::op::{Op, Span};
use crate::tensor::reshape_groups;

/// The only cells of a value that are ever read.
#[derive(Clone, PartialEq)]
struct Part {
    axis: usize,
    span: Span,
}

pub fn slice_early(graph: &mut Graph) -> Result<()> {
    let parts = needed_parts(graph);
    if parts.is_empty() {
        return Ok(());
    }
    graph.rebuild(|g, old| {
        let params = old.body().params.iter().map(|&param| g.parameter(old.ty(param).clone()));
        let params = params.collect::<Result<Vec<_>>>()?;
        let results = g.inline_with(old, old.body(), &params, |node, inputs| {
            let Some(part) = node.outputs.first().and_then(|y| parts.get(y)) else {
                let is_done = node.inputs.first().is_some_and(|x| parts.contains_key(x));
                return Ok(is_done.then(|| smallvec![inputs[0]]));
            };
            let wanted = operand_parts(old, node, part).unwrap_or_default();
            let narrowed = |(old, &new, part): (&Value, &Value, Option<Part>)| match part {
                Some(part) if !parts.contains_key(old) => g.slice_span(new, part.axis, part.span),
                _ => Ok(new),
            };
            let inputs = itertools::izip!(&node.inputs, inputs, wanted).map(narrowed);
            let mut op = node.op.clone();
            if let Op::Reshape(shape) = &mut op {
                shape[part.axis] = part.span.size.clone();
            }
            Ok(Some(smallvec![g.op(op, &inputs.collect::<Result<Values>>()?)?]))
        })?;
        Ok((params, results))
    })
}

/// The values of which all users need the same part, and whose producers can compute just that.
fn needed_parts(g: &Graph) -> FxHashMap<Value, Part> {
    // The part that users have asked for so far, and how many have.
    let mut requests = FxHashMap::<Value, (Part, usize)>::default();
    let (mut parts, mut saves_a_product) = (FxHashMap::default(), false);
    for node in g.nodes(g.body()).rev() {
        let &[y] = &node.outputs[..] else { continue };
        let agreed = requests.remove(&y).filter(|(_, users)| *users == g.uses(y));
        let wanted = match (agreed, &node.op) {
            (_, Op::Slice(spans)) => {
                let sizes = g.shape(node.inputs[0]);
                let mut cut = (0..spans.len()).filter(|&axis| !spans[axis].is_whole(&sizes[axis]));
                let (Some(axis), None) = (cut.next(), cut.next()) else { continue };
                vec![Some(Part { axis, span: spans[axis].clone() })]
            }
            (Some((part, _)), _) => {
                let Some(wanted) = operand_parts(g, node, &part) else { continue };
                saves_a_product |= matches!(node.op, Op::FullyConnected | Op::BatchMatMul { .. });
                parts.insert(y, part);
                wanted
            }
            _ => continue,
        };
        for (&x, part) in node.inputs.iter().zip(wanted) {
            let Some(part) = part else { continue };
            let request = requests.entry(x).or_insert_with(|| (part.clone(), 0));
            request.1 += usize::from(request.0 == part);
        }
    }
    // Otherwise more slices would buy little.
    if saves_a_product { parts } else { FxHashMap::default() }
}

/// What a node needs of each operand for `part` of its result; `None` for one is all of it.
fn operand_parts(g: &Graph, node: &Node, part: &Part) -> Option<Vec<Option<Part>>> {
    let (y, axis) = (node.output(), part.axis);
    let along = |axis: usize| Some(Part { axis, span: part.span.clone() });
    let unless_broadcast = |x: Value| match g.shape(x).get(axis) {
        Some(size) if *size == g.shape(y)[axis] => Some(along(axis)),
        size => size.is_none_or(|size| *size == 1).then_some(None),
    };
    let last = g.rank(y) - 1;
    // Sizes that are bound on the way would have other symbols in the copy.
    let mentions_inputs_only =
        part.span.start.symbols().iter().chain(&part.span.size.symbols()).all(|symbol| {
            g.body()
                .params
                .iter()
                .flat_map(|&param| g.shape(param))
                .any(|size| size.symbols().contains(symbol))
        });
    mentions_inputs_only.then_some(())?;
    Some(match &node.op {
        op if op.is_elementwise() => {
            node.inputs.iter().map(|&x| unless_broadcast(x)).collect::<Option<_>>()?
        }
        Op::Reduce { axes, .. } if !axes.contains(&axis) => vec![along(axis)],
        Op::Softmax { axis: own } if *own != axis => vec![along(axis)],
        Op::Transpose(order) => vec![along(order[axis])],
        Op::Reshape(shape) if g.ty(y).is_static() || g.ty(y).elements().symbols().len() == 1 => {
            let groups = reshape_groups(g.shape(node.inputs[0]), shape);
            let (old, _) =
                groups.into_iter().find(|(old, new)| old.len() == 1 && *new == (axis..axis + 1))?;
            vec![along(old.start)]
        }
        Op::FullyConnected if axis != last => vec![along(axis), None, None],
        &Op::BatchMatMul { transpose_a, .. } if axis + 1 == last => {
            vec![along(axis + usize::from(transpose_a)), None]
        }
        _ => return None,
    })
}
