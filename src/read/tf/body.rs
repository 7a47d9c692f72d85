//! The nodes of a graph or a function, with the names in their inputs resolved.

use std::collections::HashMap;

use hlo2tflite_schema::protobuf::tensorflow::{FunctionDef, NodeDef, OpDef, function_def};

use super::attrs::Attrs;
use super::frames::Frames;
use super::{ports, types, variables};
use crate::error::{Location, Result, ensure, invalid};

/// One output of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub node: usize,
    pub port: usize,
}

pub struct Node<'a> {
    pub name: &'a str,
    pub op: &'a str,
    pub attrs: Attrs<'a>,
    pub inputs: Vec<Edge>,
    /// Nodes that run first.
    pub controls: Vec<usize>,
    /// One more than the last output that another node uses.
    pub used_outputs: usize,
}

impl Node<'_> {
    pub fn predecessors(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().map(|edge| edge.node).chain(self.controls.iter().copied())
    }

    pub fn location(&self) -> Location {
        Location::named(self.name)
    }

    /// The shape that the exporter recorded for an output.
    pub fn declared_shape(&self, port: usize) -> Option<Vec<Option<usize>>> {
        types::sizes(self.attrs.list("_output_shapes")?.shape.get(port)?)
    }
}

#[derive(Default)]
pub struct Body<'a> {
    /// A function's arguments come first, as nodes of their own.
    pub nodes: Vec<Node<'a>>,
    pub arguments: usize,
    pub results: Vec<Edge>,
    /// Nodes that run although no result needs them.
    pub effects: Vec<usize>,
    /// Whether it, or a function that it calls, may write to a variable.
    pub writes: bool,
    pub frames: Frames,
    by_name: HashMap<&'a str, usize>,
}

/// The declarations that a SavedModel carries, by op.
pub type OpDefs<'a> = HashMap<&'a str, &'a OpDef>;

impl<'a> Body<'a> {
    pub fn of_graph(nodes: &'a [NodeDef]) -> Result<Self> {
        // Its functions are not resolved until they are called, so any of them may write.
        Ok(Self { writes: true, ..Self::new(&[], nodes, &OpDefs::new())? })
    }

    pub fn of_function(function: &'a FunctionDef, ops: &OpDefs<'a>) -> Result<Self> {
        let signature = function.signature.as_ref().ok_or_else(|| invalid!("it has no name"))?;
        let arguments: Vec<&str> = signature.input_arg.iter().map(|arg| &*arg.name).collect();
        let mut body = Self::new(&arguments, &function.node_def, ops)?;
        let pair = |result: &'a function_def::Result| (&*result.key, &*result.value);
        let returned: HashMap<&str, &str> = function.ret.iter().map(pair).collect();
        for output in &signature.output_arg {
            let name = &*output.name;
            let source = returned.get(name).ok_or_else(|| invalid!("it does not return {name}"))?;
            body.results.push(body.resolve(source, ops)?);
        }
        for effect in &function.control_ret {
            body.effects.push(body.find(&effect.value)?);
        }
        // Writers put the entries of a map in any order.
        body.effects.sort_unstable();
        Ok(body)
    }

    fn new(arguments: &[&'a str], defs: &'a [NodeDef], ops: &OpDefs<'a>) -> Result<Self> {
        let mut body = Self { arguments: arguments.len(), ..Self::default() };
        body.by_name.reserve(arguments.len() + defs.len());
        let described = defs.iter().map(|def| (&*def.name, plain_op(&def.op), &def.attr[..]));
        for (name, op, attrs) in arguments.iter().map(|&a| (a, "_Arg", &[][..])).chain(described) {
            let is_new = body.by_name.insert(name, body.nodes.len()).is_none();
            ensure!(is_new, "two nodes are named {name}");
            let (inputs, controls) = (Vec::new(), Vec::new());
            body.nodes.push(Node {
                name,
                op,
                attrs: Attrs(attrs),
                inputs,
                controls,
                used_outputs: 0,
            });
        }
        for (index, def) in (arguments.len()..).zip(defs) {
            for input in &def.input {
                let control = input.strip_prefix('^');
                let edge = body.resolve(control.unwrap_or(input), ops);
                let node = &mut body.nodes[index];
                let edge = edge.map_err(|error| error.at(&node.location()))?;
                match control {
                    Some(_) => node.controls.push(edge.node),
                    None => node.inputs.push(edge),
                }
                let used = &mut body.nodes[edge.node].used_outputs;
                *used = (*used).max(edge.port.saturating_add(1));
            }
        }
        body.writes = body.nodes.iter().any(|node| variables::writes(node.op));
        body.frames = Frames::find(&body.nodes)?;
        Ok(body)
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        self.by_name.get(name).copied().ok_or_else(|| invalid!("there is no node named {name}"))
    }

    /// The tensor that a signature or a user means by `node` or `node:1`.
    pub fn tensor(&self, name: &str) -> Result<Edge> {
        self.resolve(name, &OpDefs::new())
    }

    /// Also reads a function's spelling, `node:output_name:0`.
    fn resolve(&self, text: &str, ops: &OpDefs<'a>) -> Result<Edge> {
        let (rest, index) = text.rsplit_once(':').unwrap_or((text, "0"));
        let index: u32 = index.parse().map_err(|_| invalid!("{text} does not name a tensor"))?;
        let (name, output) = rest.split_once(':').unwrap_or((rest, ""));
        let node = self.find(name)?;
        let first = ports::first(&self.nodes[node], output, ops)?;
        Ok(Edge { node, port: first.saturating_add(index as usize) })
    }

    /// What `edge` is a plain copy of.
    pub fn origin(&self, mut edge: Edge) -> Edge {
        // Exporters stack a handful of copies; the limit is for cycles and needless chains.
        for _ in 0..32 {
            let node = &self.nodes[edge.node];
            match (node.op, node.inputs.first()) {
                ("Identity" | "NextIteration", Some(&input)) => edge = input,
                ("Switch", Some(&input)) if self.frames.turns_loop(edge.node) => edge = input,
                _ => break,
            }
        }
        edge
    }
}

/// Ops that pass on references to variables behave as those that pass on tensors.
fn plain_op(op: &str) -> &str {
    match op {
        "RefSwitch" | "RefMerge" | "RefEnter" | "RefExit" | "RefNextIteration" => &op[3..],
        "_SwitchN" => "Switch",
        _ => op,
    }
}
