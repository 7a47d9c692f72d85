//! Runs through the nodes that some outputs need, each after its inputs, and builds their ops.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::body::{Body, Edge, Node};
use super::item::{Faults, Item, Items};
use super::library::{Library, MAX_NESTING};
use super::ops::{self, Call};
use super::variables::{self, Variables};
use super::{custom, dilated, lists};
use crate::error::{Error, Result, ensure, invalid, unsupported};
use crate::graph::{Graph, Value};
use crate::options::Options;
use crate::tensor::Dim;

/// Ops that give their first input.
pub const COPIES: &[&str] = &[
    "Identity",
    "StopGradient",
    "PreventGradient",
    "Snapshot",
    "Print",
    "GuaranteeConst",
    "PlaceholderWithDefault",
    "DeepCopy",
    "CheckNumerics",
    "CheckNumericsV2",
    "DebugGradientIdentity",
    "XlaSharding",
];

/// Ops that are dropped, with all that only they need.
pub const IDLE: &[&str] = &["NoOp", "Assert", "PrintV2", "ControlTrigger", "DisableCopyOnRead"];

/// What all signatures share.
pub struct Model<'a> {
    pub library: Library<'a>,
    pub variables: Variables<'a>,
    pub options: &'a Options,
    pub notes: Vec<String>,
}

/// Builds one signature.
pub struct Importer<'a, 'm> {
    pub g: &'m Graph,
    pub model: &'m mut Model<'a>,
    pub faults: Faults,
    depth: usize,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Unseen,
    Waiting,
    Done(Items),
}

/// One run through a body.
pub struct Scope<'a> {
    pub body: Rc<Body<'a>>,
    states: Vec<State>,
    /// The nodes that are done, in order, so that those of a region can be forgotten.
    trail: Vec<usize>,
    /// Tensors that the caller supplies in place of the nodes that make them.
    pub fed: FxHashMap<Edge, Item>,
    /// The branch being built for each TensorFlow 1 predicate.
    pub taken: FxHashMap<Edge, usize>,
    /// For each write in such a branch and each depth, the first `Merge` of the choice that runs it.
    pub writers: FxHashMap<(usize, usize), usize>,
}

impl<'a> Scope<'a> {
    pub fn new(body: Rc<Body<'a>>) -> Self {
        let states = vec![State::Unseen; body.nodes.len()];
        let (trail, fed, taken, writers) = Default::default();
        Self { body, states, trail, fed, taken, writers }
    }

    pub fn is_done(&self, node: usize) -> bool {
        matches!(self.states[node], State::Done(_))
    }

    pub fn set(&mut self, node: usize, items: Items) {
        self.states[node] = State::Done(items);
        self.trail.push(node);
    }

    pub fn get(&self, edge: Edge) -> Result<Item> {
        let made = || match &self.states[edge.node] {
            // A node that failed has as many outputs as anyone asks for.
            State::Done(items) => {
                items.get(edge.port).or(items.last().filter(|i| i.fault().is_some()))
            }
            _ => None,
        };
        let name = self.body.nodes[edge.node].name;
        let item = self.fed.get(&edge).or_else(made).cloned();
        item.ok_or_else(|| invalid!("{name} has no output {}", edge.port))
    }

    pub fn gather(&self, edges: &[Edge]) -> Result<Vec<Item>> {
        edges.iter().map(|&edge| self.get(edge)).collect()
    }

    /// The nodes that make these edges.
    pub fn sources(&self, edges: &[Edge]) -> Vec<usize> {
        edges.iter().filter(|edge| !self.fed.contains_key(edge)).map(|edge| edge.node).collect()
    }

    /// Runs `build`, whose values must not be seen outside its region.
    pub fn apart<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.trail.len();
        let result = build(self);
        self.trail.drain(start..).for_each(|node| self.states[node] = State::Unseen);
        result
    }
}

impl<'a, 'm> Importer<'a, 'm> {
    pub fn new(g: &'m Graph, model: &'m mut Model<'a>) -> Self {
        Self { g, model, faults: Faults::default(), depth: 0 }
    }

    pub fn charge(&mut self, nodes: usize) -> Result<()> {
        self.model.library.charge(nodes)
    }

    /// Inlines a function.
    pub fn call(&mut self, body: &Rc<Body<'a>>, arguments: &[Item]) -> Result<Vec<Item>> {
        let (wanted, given) = (body.arguments, arguments.len());
        ensure!(wanted == given, "the function takes {wanted} arguments, not {given}");
        self.charge(body.nodes.len() / 16)?;
        let mut scope = Scope::new(body.clone());
        arguments
            .iter()
            .enumerate()
            .for_each(|(node, item)| scope.set(node, smallvec![item.clone()]));
        if self.keeps_order(body) {
            self.visit(&mut scope, &body.effects)?;
        }
        self.fetch(&mut scope, &body.results)
    }

    pub fn fetch(&mut self, scope: &mut Scope<'a>, edges: &[Edge]) -> Result<Vec<Item>> {
        self.visit(scope, &scope.sources(edges))?;
        scope.gather(edges)
    }

    /// Whether control edges matter. With no variable to write, they only lead to assertions.
    fn keeps_order(&self, body: &Body) -> bool {
        body.writes || self.model.variables.written() > 0
    }

    pub fn visit(&mut self, scope: &mut Scope<'a>, targets: &[usize]) -> Result<()> {
        ensure!(
            self.depth < MAX_NESTING,
            "calls, loops and branches nest more than {MAX_NESTING} deep"
        );
        self.depth += 1;
        let result = self.visit_in_order(scope, targets);
        self.depth -= 1;
        result
    }

    fn visit_in_order(&mut self, scope: &mut Scope<'a>, targets: &[usize]) -> Result<()> {
        let body = scope.body.clone();
        let mut stack = targets.iter().rev().copied().collect_vec();
        while let Some(&index) = stack.last() {
            if scope.is_done(index) {
                stack.pop();
                continue;
            }
            let (node, height) = (&body.nodes[index], stack.len());
            scope.states[index] = State::Waiting;
            for earlier in self.needs(scope, index)?.into_iter().rev() {
                match scope.states[earlier] {
                    State::Unseen => stack.push(earlier),
                    State::Waiting => {
                        let error = invalid!("the graph has a cycle: {} needs itself", node.name);
                        return Err(error.at(&node.location()));
                    }
                    State::Done(_) => {}
                }
            }
            if stack.len() == height {
                self.charge(1)?;
                let items = self.attempt(scope, index);
                scope.set(index, items);
            }
        }
        Ok(())
    }

    /// The nodes to visit before this one.
    fn needs(&mut self, scope: &Scope<'a>, index: usize) -> Result<Vec<usize>> {
        if let Some(needs) = self.frame_needs(scope, index)? {
            return Ok(needs);
        }
        let node = &scope.body.nodes[index];
        let mut needs = match node.op {
            op if IDLE.contains(&op) => Vec::new(),
            "Print" => scope.sources(&node.inputs[..node.inputs.len().min(1)]),
            _ => scope.sources(&node.inputs),
        };
        if self.keeps_order(&scope.body) {
            needs.extend(&node.controls);
        }
        Ok(needs)
    }

    fn attempt(&mut self, scope: &mut Scope<'a>, index: usize) -> Items {
        let body = scope.body.clone();
        let node = &body.nodes[index];
        self.g.set_location(node.location());
        let items = self.run(scope, &body, index).unwrap_or_else(|error| {
            let inputs = node.inputs.iter().filter_map(|&edge| scope.get(edge).ok()?.fault());
            let fault = self.faults.add(Some(error.at(&node.location())), inputs.collect());
            if node.op == "Const" {
                self.faults.demote(fault);
            }
            // Whatever it holds is lost, effects included.
            if body.frames.role(index).is_some()
                || self.model.library.callees(node).next().is_some()
            {
                self.faults.needed.push(fault);
            }
            smallvec![Item::Fault(fault)]
        });
        if variables::writes(node.op) {
            self.faults.needed.extend(items.iter().filter_map(Item::fault));
        }
        items
    }

    fn run(&mut self, scope: &mut Scope<'a>, body: &Body<'a>, index: usize) -> Result<Items> {
        let node = &body.nodes[index];
        if let Some(items) = self.run_frame(scope, index)? {
            return Ok(items);
        }
        let first = || scope.get(*node.inputs.first().ok_or_else(|| invalid!("it has no input"))?);
        match node.op {
            op if IDLE.contains(&op) => return Ok(Items::new()),
            "Enter" | "NextIteration" | "LoopCond" | "RefIdentity" => {
                return Ok(smallvec![first()?]);
            }
            op if COPIES.contains(&op) => {
                return Ok(smallvec![self.dereference(first()?)?]);
            }
            _ => {}
        }
        let inputs = scope.gather(&node.inputs)?;
        if let Some(items) = self.run_functional(node, &inputs)? {
            return Ok(items.into());
        }
        let (rule, on_list) = (ops::rule(node.op), lists::rule(node.op));
        let is_stateful = variables::is_known(node.op);
        if rule.is_none() && on_list.is_none() && !is_stateful {
            custom::check(node, self.model.options)?;
        }
        if let Some(fault) = self.faults.among(&inputs) {
            return Ok(smallvec![Item::Fault(fault)]);
        }
        let named = |error: Error| error.within(node.op);
        if is_stateful {
            return self.run_on_variable(node, &inputs).map_err(named);
        }
        let inputs: Vec<Item> = inputs.into_iter().map(|x| self.dereference(x)).try_collect()?;
        if let Some(on_list) = on_list {
            return on_list(&lists::Call { g: self.g, attrs: node.attrs, inputs: &inputs })
                .map_err(named);
        }
        let values = self.tensors(&inputs).map_err(named)?;
        let call = self.call_of(node, &values);
        let results = match rule {
            Some(_) if let Some(y) = dilated::convolution(&call, scope, node)? => vec![y],
            Some(rule) => rule.apply(&call).map_err(named)?,
            None => custom::build(&call, index, body, self.model)?,
        };
        Ok(self.refined(node, results)?.into_iter().map(Item::Tensor).collect())
    }

    pub fn call_of<'c>(&self, node: &Node<'a>, inputs: &'c [Value]) -> Call<'c>
    where
        'a: 'c,
        'm: 'c,
    {
        Call { g: self.g, op: node.op, attrs: node.attrs, inputs, options: self.model.options }
    }

    /// Adopts the sizes that the exporter knew, most often from `set_shape`, and we could not infer.
    fn refined(&self, node: &Node, mut results: Vec<Value>) -> Result<Vec<Value>> {
        for (port, value) in results.iter_mut().enumerate() {
            let shape = self.g.shape(*value);
            let open = !self.g.ty(*value).is_static();
            let declared = open.then(|| node.declared_shape(port)).flatten();
            if let Some(declared) = declared.filter(|declared| declared.len() == shape.len()) {
                let better = |(ours, theirs): (&Dim, Option<usize>)| match (ours.fixed(), theirs) {
                    (None, Some(size)) => size.into(),
                    _ => ours.clone(),
                };
                *value = self.g.reshape(*value, shape.iter().zip(declared).map(better))?;
            }
        }
        Ok(results)
    }

    pub fn tensor(&mut self, item: &Item) -> Result<Value> {
        match self.dereference(item.clone())? {
            Item::Tensor(value) => Ok(value),
            _ => Err(unsupported!("a list or a handle is used where only a tensor converts")),
        }
    }

    pub fn tensors(&mut self, items: &[Item]) -> Result<Vec<Value>> {
        items.iter().map(|item| self.tensor(item)).collect()
    }
}
