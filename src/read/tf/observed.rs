//! Finds the variables whose state can reach an output.
//!
//! Keras' recurrent layers advance the seed of their dropout on every call, even when they drop nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Function, Graph, Node, Value};
use crate::op::Op;

/// By their places in the program.
pub fn variables(functions: &[Function]) -> FxHashSet<usize> {
    let mut assigned = FxHashMap::<usize, Vec<(usize, Value)>>::default();
    let mut stack = Vec::new();
    for (at, Function { graph, .. }) in functions.iter().enumerate() {
        stack.extend(graph.body().results.iter().map(|&value| (at, value)));
        for node in graph.nested_nodes(graph.body()) {
            let used = operands(node).map(|value| (at, value));
            match node.op {
                Op::AssignVariable { variable } => {
                    assigned.entry(variable).or_default().extend(used)
                }
                _ if node.must_stay() => stack.extend(used),
                _ => {}
            }
        }
    }
    let (mut observed, mut seen) = (FxHashSet::default(), FxHashSet::default());
    while let Some((at, value)) = stack.pop() {
        let graph: &Graph = &functions[at].graph;
        let Some(node) = graph.producer(value).filter(|node| seen.insert((at, node.id))) else {
            continue;
        };
        if let Op::ReadVariable { variable, .. } = node.op {
            observed.insert(variable);
            stack.extend(assigned.remove(&variable).into_iter().flatten());
        }
        stack.extend(operands(node).map(|value| (at, value)));
    }
    observed
}

fn operands(node: &Node) -> impl Iterator<Item = Value> {
    node.inputs.iter().chain(node.regions.iter().flat_map(|block| &block.results)).copied()
}
