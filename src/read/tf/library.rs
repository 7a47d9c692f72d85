//! The functions of a graph, resolved when they are first called.

use std::collections::HashMap;
use std::rc::Rc;

use hlo2tflite_schema::protobuf::tensorflow::attr_value::Value;
use hlo2tflite_schema::protobuf::tensorflow::{FunctionDef, GraphDef, OpDef};

use super::body::{Body, Node, OpDefs};
use crate::error::{Result, ensure, invalid};

/// How deep calls, loops and branches may nest.
pub const MAX_NESTING: usize = 64;

/// How many nodes there may be once every call is inlined.
const MAX_NODES: usize = 4_000_000;

pub struct Library<'a> {
    pub ops: OpDefs<'a>,
    definitions: HashMap<&'a str, &'a FunctionDef>,
    /// Each body, and its number of nodes with those of its callees.
    resolved: HashMap<&'a str, (Rc<Body<'a>>, usize)>,
    callers: Vec<&'a str>,
    visited: usize,
}

impl<'a> Library<'a> {
    pub fn new(graph: &'a GraphDef, ops: &'a [OpDef]) -> Self {
        let functions = graph.library.iter().flat_map(|library| &library.function);
        Self {
            ops: ops.iter().map(|op| (&*op.name, op)).collect(),
            definitions: functions
                .filter_map(|f| Some((&*f.signature.as_ref()?.name, f)))
                .collect(),
            resolved: HashMap::new(),
            callers: Vec::new(),
            visited: 0,
        }
    }

    /// Counts nodes as they are visited, which those of a loop are until its types settle.
    pub fn charge(&mut self, nodes: usize) -> Result<()> {
        self.visited += nodes;
        ensure!(self.visited <= MAX_NODES, "the model unfolds to more than {MAX_NODES} nodes");
        Ok(())
    }

    pub fn defines(&self, name: &str) -> bool {
        self.definitions.contains_key(name)
    }

    /// Recursion and runaway inlining are refused here, before any of it is built.
    pub fn function(&mut self, name: &'a str) -> Result<Rc<Body<'a>>> {
        Ok(self.resolve(name)?.0)
    }

    fn resolve(&mut self, name: &'a str) -> Result<(Rc<Body<'a>>, usize)> {
        if let Some(known) = self.resolved.get(name) {
            return Ok(known.clone());
        }
        ensure!(!self.callers.contains(&name), "the function {name} calls itself");
        ensure!(self.callers.len() < MAX_NESTING, "calls nest more than {MAX_NESTING} deep");
        let definition = self.definitions.get(name);
        let definition = definition.ok_or_else(|| invalid!("there is no function named {name}"))?;
        let mut body = Body::of_function(definition, &self.ops)
            .map_err(|error| error.within(format_args!("the function {name}")))?;
        let callees: Vec<&str> = body.nodes.iter().flat_map(|node| self.callees(node)).collect();
        self.callers.push(name);
        let callees: Result<Vec<_>> = callees.iter().map(|callee| self.resolve(callee)).collect();
        self.callers.pop();
        let mut size = body.nodes.len();
        for (callee, nodes) in callees? {
            body.writes |= callee.writes;
            size += nodes;
        }
        ensure!(size <= MAX_NODES, "the function {name} inlines to more than {MAX_NODES} nodes");
        Ok(self.resolved.entry(name).or_insert((Rc::new(body), size)).clone())
    }

    pub fn callees(&self, node: &Node<'a>) -> impl Iterator<Item = &'a str> {
        let values = node.attrs.0.iter().filter_map(|attr| attr.value.as_ref()?.value.as_ref());
        let referenced = values.flat_map(|value| match value {
            Value::Func(function) => std::slice::from_ref(function),
            Value::List(list) => &list.func,
            _ => &[],
        });
        referenced.map(|function| &*function.name).chain([node.op]).filter(|f| self.defines(f))
    }
}
