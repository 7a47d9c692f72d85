//! Finds the loops and branches in TensorFlow 1's `Switch`, `Merge`, `Enter` and `Exit` nodes.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Edge, Node};
use super::library::MAX_NESTING;
use crate::error::{Result, ensure};

/// The nodes around one `LoopCond`.
#[derive(Default)]
pub struct Loop {
    pub condition: usize,
    pub enters: Vec<usize>,
    pub carried: Vec<Carried>,
    /// Each `Exit`, and the `Merge` whose last value it gives.
    pub exits: Vec<(usize, usize)>,
}

pub struct Carried {
    pub merge: usize,
    pub initial: Edge,
    pub next: Edge,
}

/// `Merge` nodes that one predicate decides and that do not depend on each other.
pub struct Choice {
    pub predicate: Edge,
    pub merges: Vec<usize>,
    /// How many branches and loops lie around it.
    pub depth: usize,
    /// Whether any node uses the second output of one of the merges.
    pub tells_side: bool,
}

#[derive(Clone, Copy)]
pub enum Role {
    /// A `Switch` between a loop's body and its exit.
    Turn,
    Exit(usize),
    Merge(usize),
}

/// A branch or a loop that nodes run in. Number 0 is the outside.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Context {
    parent: usize,
    depth: usize,
    /// The predicate, and the output of its `Switch` nodes.
    branch: Option<(Edge, usize)>,
}

#[derive(Default)]
pub struct Frames {
    pub loops: Vec<Loop>,
    pub choices: Vec<Choice>,
    roles: FxHashMap<usize, Role>,
    contexts: Vec<Context>,
    numbers: FxHashMap<Context, usize>,
    /// The context of each node.
    homes: Vec<usize>,
    /// The predicate of each `Switch` that starts a branch, without the copies in between.
    predicates: FxHashMap<usize, Edge>,
}

impl Frames {
    pub fn find(nodes: &[Node]) -> Result<Self> {
        let mut frames = Self::default();
        if nodes.iter().any(|node| node.op == "Switch") {
            frames.find_loops(nodes)?;
            frames.find_choices(nodes);
        }
        Ok(frames)
    }

    pub fn role(&self, node: usize) -> Option<Role> {
        self.roles.get(&node).copied()
    }

    pub fn turns_loop(&self, node: usize) -> bool {
        matches!(self.role(node), Some(Role::Turn))
    }

    pub fn predicate(&self, switch: usize) -> Option<Edge> {
        self.predicates.get(&switch).copied()
    }

    fn find_loops(&mut self, nodes: &[Node]) -> Result<()> {
        let turn = |node: usize| match (nodes[node].op, &nodes[node].inputs[..]) {
            ("Switch", [data, by]) if nodes[by.node].op == "LoopCond" => Some((data.node, by.node)),
            _ => None,
        };
        let mut exits = BTreeMap::<usize, Vec<(usize, usize)>>::new();
        for (index, node) in nodes.iter().enumerate() {
            if turn(index).is_some() {
                self.roles.insert(index, Role::Turn);
            } else if let ("Exit", [input]) = (node.op, &node.inputs[..])
                && let Some((merge, condition)) = turn(input.node)
            {
                exits.entry(condition).or_default().push((index, merge));
            }
        }
        let mut steps = 0;
        for (condition, exits) in exits {
            let mut found = Loop { condition, exits, ..Loop::default() };
            steps += found.explore(nodes);
            ensure!(steps <= MAX_NESTING * nodes.len(), "loops overlap or nest too deeply");
            self.roles.extend(found.exits.iter().map(|e| (e.0, Role::Exit(self.loops.len()))));
            self.loops.push(found);
        }
        Ok(())
    }

    fn find_choices(&mut self, nodes: &[Node]) {
        self.contexts.push(Context::default());
        self.homes = vec![0; nodes.len()];
        // The most branch-ending `Merge` nodes on any path to each node, and what each one copies.
        let (mut levels, mut copied) = (vec![0; nodes.len()], FxHashMap::default());
        let mut groups = FxHashMap::default();
        for (index, earlier) in self.order(nodes) {
            let node = &nodes[index];
            levels[index] = earlier.iter().map(|&other| levels[other]).max().unwrap_or(0);
            let arriving = node.inputs.iter().map(|&edge| self.context_of(edge));
            let arriving: Vec<usize> = arriving.collect();
            let homes = arriving.iter().chain(node.controls.iter().map(|&n| &self.homes[n]));
            let mut home = homes.copied().max_by_key(|&c| self.contexts[c].depth).unwrap_or(0);
            let origin = |edge: &Edge| *copied.get(&edge.node).unwrap_or(edge);
            match (node.op, &node.inputs[..]) {
                ("Identity", [input]) => drop(copied.insert(index, origin(input))),
                ("Enter", _) => home = self.enter(home, None),
                ("Exit", _) => home = self.contexts[home].parent,
                ("Switch", [_, by]) if !self.turns_loop(index) => {
                    self.predicates.insert(index, origin(by));
                }
                ("Merge", _) if let Some((predicate, outside)) = self.rejoined(&arriving) => {
                    (home, levels[index]) = (outside, levels[index] + 1);
                    let key = (predicate, outside, levels[index]);
                    let group = *groups.entry(key).or_insert(self.choices.len());
                    if group == self.choices.len() {
                        let depth = self.contexts[outside].depth;
                        self.choices.push(Choice {
                            predicate,
                            merges: Vec::new(),
                            depth,
                            tells_side: false,
                        });
                    }
                    self.choices[group].merges.push(index);
                    self.roles.insert(index, Role::Merge(group));
                }
                _ => {}
            }
            self.homes[index] = home;
            for edge in node.inputs.iter().filter(|edge| edge.port == 1) {
                if let Some(Role::Merge(group)) = self.role(edge.node) {
                    self.choices[group].tells_side = true;
                }
            }
        }
    }

    /// Each node after those that it waits for, with them. Nodes on a cycle are left out.
    fn order(&self, nodes: &[Node]) -> Vec<(usize, Vec<usize>)> {
        let waits_for = |(index, node): (usize, &Node)| -> Vec<usize> {
            let earlier = node.predecessors().filter(|&n| nodes[n].op != "NextIteration");
            // The first `Exit` waits for the whole loop, and the others for the first.
            match self.role(index) {
                Some(Role::Exit(id)) if self.loops[id].exits[0].0 == index => {
                    earlier.chain(self.loops[id].carried.iter().map(|c| c.next.node)).collect()
                }
                Some(Role::Exit(id)) => earlier.chain([self.loops[id].exits[0].0]).collect(),
                _ => earlier.collect(),
            }
        };
        let mut earlier: Vec<Vec<usize>> = nodes.iter().enumerate().map(waits_for).collect();
        let mut pending: Vec<usize> = earlier.iter().map(Vec::len).collect();
        let mut users = vec![Vec::new(); nodes.len()];
        for (index, earlier) in earlier.iter().enumerate() {
            earlier.iter().for_each(|&other| users[other].push(index));
        }
        let mut ready: Vec<usize> = (0..nodes.len()).filter(|&n| pending[n] == 0).collect();
        let mut order = Vec::new();
        while let Some(index) = ready.pop() {
            order.push((index, std::mem::take(&mut earlier[index])));
            for &user in &users[index] {
                pending[user] -= 1;
                ready.extend((pending[user] == 0).then_some(user));
            }
        }
        order
    }

    fn enter(&mut self, parent: usize, branch: Option<(Edge, usize)>) -> usize {
        let context = Context { parent, depth: self.contexts[parent].depth + 1, branch };
        *self.numbers.entry(context).or_insert_with(|| {
            self.contexts.push(context);
            self.contexts.len() - 1
        })
    }

    fn context_of(&mut self, edge: Edge) -> usize {
        match self.predicate(edge.node) {
            Some(predicate) => self.enter(self.homes[edge.node], Some((predicate, edge.port))),
            None => self.homes[edge.node],
        }
    }

    /// If these are all the branches of one predicate: it, and the context around them.
    fn rejoined(&self, contexts: &[usize]) -> Option<(Edge, usize)> {
        let contexts = contexts.iter().map(|&number| self.contexts[number]);
        let mut branches: Vec<_> = contexts.clone().map(|c| c.branch).collect::<Option<_>>()?;
        branches.sort_by_key(|branch| branch.1);
        let predicate = branches.get(1)?.0;
        let complete = branches.iter().enumerate().all(|(side, b)| *b == (predicate, side));
        Some((predicate, contexts.max_by_key(|context| context.depth).filter(|_| complete)?.parent))
    }

    /// The branch that an input of a `Choice`'s `Merge` comes from.
    pub fn side_of(&self, edge: Edge) -> Option<usize> {
        self.predicate(edge.node).map(|_| edge.port).or_else(|| self.side_of_node(edge.node))
    }

    fn side_of_node(&self, node: usize) -> Option<usize> {
        self.contexts[self.homes[node]].branch.map(|branch| branch.1)
    }

    /// The nodes that these merges of `choice` need from one of its branches.
    pub fn ends(
        &self,
        nodes: &[Node],
        merges: &[usize],
        choice: &Choice,
        side: usize,
    ) -> Vec<usize> {
        let merges = merges.iter().map(|&merge| &nodes[merge]);
        let data = merges.clone().flat_map(|merge| &merge.inputs);
        let data = data.filter(|&&edge| self.side_of(edge) == Some(side)).map(|edge| edge.node);
        let controls = merges.flat_map(|merge| merge.controls.iter().copied());
        let runs = |&n: &usize| !self.is_inside(n, choice) || self.side_of_node(n) == Some(side);
        data.chain(controls.filter(runs)).collect()
    }

    fn is_inside(&self, node: usize, choice: &Choice) -> bool {
        self.contexts[self.homes[node]].depth > choice.depth
    }

    /// The nodes outside `choice` that its branches use, and those inside.
    pub fn surroundings(&self, nodes: &[Node], choice: &Choice) -> (Vec<usize>, Vec<usize>) {
        let (mut outside, mut inside, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        let mut stack: Vec<usize> =
            choice.merges.iter().flat_map(|&merge| nodes[merge].predecessors()).collect();
        while let Some(node) = stack.pop() {
            if !seen.insert(node) {
                continue;
            }
            let starts = self.predicate(node) == Some(choice.predicate);
            if starts || self.is_inside(node, choice) {
                inside.push(node);
                stack.extend(nodes[node].predecessors());
            } else {
                outside.push(node);
            }
        }
        (outside, inside)
    }
}

impl Loop {
    /// Walks back from the exits to the entries, and tells how many nodes that took.
    fn explore(&mut self, nodes: &[Node]) -> usize {
        let starts = self.exits.iter().map(|exit| exit.1).chain([self.condition]);
        let (mut stack, mut seen): (Vec<_>, FxHashSet<_>) =
            (starts.map(|node| (node, 0usize)).collect(), FxHashSet::default());
        while let Some((index, mut depth)) = stack.pop() {
            if !seen.insert(index) {
                continue;
            }
            let node = &nodes[index];
            let returns = |edge: Edge| nodes[edge.node].op == "NextIteration";
            match (node.op, depth, &node.inputs[..]) {
                ("Enter", 0, _) => {
                    self.enters.push(index);
                    continue;
                }
                ("Enter", ..) => depth -= 1,
                ("Exit", ..) => depth += 1,
                ("Merge", 0, &[a, b]) if returns(a) != returns(b) => {
                    let (initial, next) = if returns(b) { (a, b) } else { (b, a) };
                    self.carried.push(Carried { merge: index, initial, next });
                }
                _ => {}
            }
            stack.extend(node.predecessors().map(|other| (other, depth)));
        }
        self.carried.sort_by_key(|carried| carried.merge);
        seen.len()
    }
}
