//! A recurrent layer multiplies each step's input by the same weights. One product over all steps, before
//! the loop, reads those weights once.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use crate::error::Result;
use crate::graph::{Block, Graph, Node, NodeId, Source, Value};
use crate::op::{Binary, Op};
use crate::simplify::loops::trim_loops;
use crate::tensor::{Dim, Shape};

pub fn project_steps_at_once(graph: &mut Graph) -> Result<()> {
    let mut layers = FxHashMap::<NodeId, Vec<bool>>::default();
    for node in graph.nested_nodes(graph.body()).into_iter().filter(|node| node.op == Op::While) {
        layers.extend(layers_on_step_inputs(graph, &node.regions[1]));
    }
    if layers.is_empty() {
        return Ok(());
    }
    // The product over all steps is built inside the loop, where it is then found to be invariant.
    graph.rewrite(|g, node| {
        let projected = layers.remove(&node.id).and_then(|parts| project(g, node, &parts));
        Ok(projected.map(|y| smallvec![y]))
    })?;
    trim_loops(graph)
}

/// The parts that a dense layer's input is joined from, along its last axis.
fn input_parts<'g>(g: &'g Graph, layer: &'g Node) -> &'g [Value] {
    match g.def(layer.inputs[0]) {
        Some((Op::Concat { axis }, parts)) if axis + 1 == g.rank(layer.inputs[0]) => parts,
        _ => &layer.inputs[..1],
    }
}

/// The node that picks `x` from a sequence, leaving its last axis whole.
fn picker(g: &Graph, x: Value) -> Option<&Node> {
    let node = g.producer(x)?;
    let node = if matches!(node.op, Op::Reshape(_)) { g.producer(node.inputs[0])? } else { node };
    let sequence = *node.inputs.first()?;
    let keeps_rows = match node.op {
        Op::DynamicSlice(_) => g.rank(sequence) > 1,
        Op::Take { axis, .. } => axis + 1 < g.rank(sequence),
        _ => false,
    };
    let depths = [x, node.output()].map(|rows| g.shape(rows).last());
    (keeps_rows && depths == [g.shape(sequence).last(); 2]).then_some(node)
}

/// The body's dense layers that take a step of a sequence, and which of their input's parts are one.
fn layers_on_step_inputs(g: &Graph, body: &Block) -> Vec<(NodeId, Vec<bool>)> {
    let is_counter = |&(&param, &next): &(&Value, &Value)| {
        let step = |binary| g.as_binary_with_number(next, binary);
        step(Binary::Add).or(step(Binary::Sub)).is_some_and(|(x, by)| x == param && by.abs() == 1.0)
    };
    let mut counted: FxHashSet<Value> =
        body.params.iter().zip(&body.results).filter(is_counter).map(|pair| *pair.0).collect();
    let mut inside: FxHashSet<Value> = body.params.iter().copied().collect();
    let mut layers = Vec::new();
    for node in g.nodes(body) {
        let is_fixed = |x: &Value| {
            matches!(g.source(*x), Source::Constant(_) | Source::Sizes(_))
                || !inside.contains(x) && g.ty(*x).elements() == 1
        };
        if node.inputs.iter().any(|x| counted.contains(x))
            && node.inputs.iter().all(|x| counted.contains(x) || is_fixed(x))
            && !matches!(node.op, Op::Take { .. } | Op::DynamicSlice(_))
        {
            counted.extend(&node.outputs);
        }
        inside.extend(&node.outputs);
        if node.op == Op::FullyConnected
            && node.inputs[1..].iter().all(|&x| g.as_constant(x).is_some())
        {
            // An index that is looked up, not counted, may visit few rows of a large table.
            let is_step = |&part: &Value| {
                picker(g, part).is_some_and(|pick| {
                    let is_input = !inside.contains(&pick.inputs[0])
                        && g.as_constant(pick.inputs[0]).is_none();
                    is_input && counted.contains(&pick.inputs[1])
                })
            };
            let parts: Vec<bool> = input_parts(g, node).iter().map(is_step).collect();
            layers.extend(parts.contains(&true).then_some((node.id, parts)));
        }
    }
    layers
}

fn project(g: &Graph, layer: &Node, are_steps: &[bool]) -> Option<Value> {
    let (weights, mut bias) = (layer.inputs[1], layer.inputs[2]);
    let out = g.shape(bias)[0].clone();
    let with_outputs = |shape: &[Dim]| -> Option<Shape> {
        Some([shape.split_last()?.1, std::slice::from_ref(&out)].concat())
    };
    let (mut start, mut sum) = (Dim::ZERO, None);
    for (&part, &is_step) in input_parts(g, layer).iter().zip(are_steps) {
        let depth = g.shape(part).last()?;
        let columns = g.slice_axis(weights, 1, &start, depth).ok()?;
        let product = match picker(g, part).filter(|_| is_step) {
            None => g.op(Op::FullyConnected, &[part, columns, bias]).ok()?,
            Some(pick) => {
                let all = g.op(Op::FullyConnected, &[pick.inputs[0], columns, bias]).ok()?;
                let op = match &pick.op {
                    Op::DynamicSlice(sizes) => Op::DynamicSlice(with_outputs(sizes)?),
                    take => take.clone(),
                };
                g.reshape(g.op(op, &[all, pick.inputs[1]]).ok()?, with_outputs(g.shape(part))?)
                    .ok()?
            }
        };
        sum = Some(sum.map_or(Ok(product), |sum| g.add(sum, product)).ok()?);
        (start, bias) =
            (start + depth, g.filled(g.dtype(bias), std::slice::from_ref(&out), 0.0).ok()?);
    }
    sum
}
