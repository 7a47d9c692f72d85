//! Builds the loops and branches that `frames` found in TensorFlow 1's dataflow.

use itertools::Itertools;
use smallvec::smallvec;

use super::loops::{Part, Step};
use crate::error::{Result, invalid, unsupported};
use crate::read::tf::body::Edge;
use crate::read::tf::frames::{Choice, Loop, Role};
use crate::read::tf::item::{Item, Items};
use crate::read::tf::variables;
use crate::read::tf::walk::{Importer, Scope};
use crate::tensor::DType;

impl<'a> Importer<'a, '_> {
    /// For a node that ends or turns a loop or a branch, the nodes to visit before it.
    pub fn frame_needs(&mut self, scope: &Scope<'a>, index: usize) -> Result<Option<Vec<usize>>> {
        let (nodes, frames) = (&scope.body.nodes, &scope.body.frames);
        let Some(role) = frames.role(index) else { return Ok(None) };
        let needs = match role {
            Role::Turn => scope.sources(&nodes[index].inputs[..1]),
            Role::Exit(id) => frames.loops[id].enters.clone(),
            Role::Merge(id) => {
                let choice = &frames.choices[id];
                let count = nodes[index].inputs.len();
                match scope.get(choice.predicate).map(|item| self.known_side(&item, count)) {
                    Err(_) => vec![choice.predicate.node],
                    Ok(Some(side)) => frames.ends(nodes, &[index], choice, side),
                    Ok(None) => {
                        let (outside, inside) = frames.surroundings(nodes, choice);
                        self.charge(inside.len())?;
                        outside
                    }
                }
            }
        };
        Ok(Some(needs))
    }

    /// `None` for ops other than `Switch`, `Merge` and `Exit`.
    pub fn run_frame(&mut self, scope: &mut Scope<'a>, index: usize) -> Result<Option<Items>> {
        let body = scope.body.clone();
        let node = &body.nodes[index];
        Ok(Some(match (body.frames.role(index), node.op, &node.inputs[..]) {
            (Some(Role::Turn), _, &[data, _]) => smallvec![scope.get(data)?; 2],
            (Some(Role::Exit(id)), ..) => self.run_loop(scope, &body.frames.loops[id], index)?,
            (Some(Role::Merge(id)), ..) => {
                self.run_choice(scope, &body.frames.choices[id], index)?
            }
            (_, "Switch", &[data, by]) => {
                let count = node.attrs.or("num_outs", 2usize)?;
                self.charge(count)?;
                let taken = body.frames.predicate(index).and_then(|by| scope.taken.get(&by));
                let side = self.known_side(&scope.get(by)?, count).or(taken.copied());
                let error =
                    unsupported!("this output of a Switch does not have a value in every run");
                let fault = self.faults.add(Some(error.at(&node.location())), Vec::new());
                let (data, dead) = (scope.get(data)?, Item::Fault(fault));
                (0..count)
                    .map(|port| if side == Some(port) { &data } else { &dead }.clone())
                    .collect()
            }
            (_, "Merge", &[only]) => smallvec![scope.get(only)?],
            (_, "Switch" | "Merge" | "Exit", _) => {
                return Err(unsupported!(
                    "this {} is no part of a whole cond or while_loop",
                    node.op
                ));
            }
            _ => return Ok(None),
        }))
    }

    /// Gives every exit its value, and returns that of `exit`.
    fn run_loop(&mut self, scope: &mut Scope<'a>, found: &Loop, exit: usize) -> Result<Items> {
        let body = scope.body.clone();
        let merges = found.carried.iter().map(|carried| carried.merge).collect_vec();
        let next = found.carried.iter().map(|carried| carried.next).collect_vec();
        let step = |(&node, &next)| Step::of(&body, Edge { node, port: 0 }, next);
        let steps = merges.iter().zip(&next).map(step).collect_vec();
        let initial: Vec<Item> =
            found.carried.iter().map(|c| scope.get(c.initial)).try_collect()?;
        let last = self.build_loop(&initial, &steps, &mut |this, part, state| {
            scope.apart(|scope| {
                merges
                    .iter()
                    .zip(state)
                    .for_each(|(&m, item)| scope.set(m, smallvec![item.clone()]));
                match part {
                    Part::Condition => {
                        this.fetch(scope, &[Edge { node: found.condition, port: 0 }])
                    }
                    Part::Body => this.fetch(scope, &next),
                }
            })
        })?;
        for &(node, merge) in &found.exits {
            let at = merges.binary_search(&merge).ok();
            let item = at.and_then(|at| last.get(at).or(last.last()));
            let item = item.ok_or_else(|| invalid!("an Exit does not follow a loop's Merge"))?;
            scope.set(node, smallvec![item.clone()]);
        }
        Ok(smallvec![scope.get(Edge { node: exit, port: 0 })?])
    }

    /// Gives every `Merge` of the choice its value, and returns that of `merge`.
    fn run_choice(
        &mut self,
        scope: &mut Scope<'a>,
        choice: &Choice,
        merge: usize,
    ) -> Result<Items> {
        let (g, body) = (self.g, scope.body.clone());
        let (nodes, frames) = (&body.nodes, &body.frames);
        let (predicate, count) = (scope.get(choice.predicate)?, nodes[merge].inputs.len());
        let arrival = |scope: &Scope, merge: usize, side: usize| {
            let mut inputs = nodes[merge].inputs.iter();
            let at = inputs.find_position(|&&edge| frames.side_of(edge) == Some(side));
            let (at, &edge) = at.ok_or_else(|| invalid!("a Merge lacks a branch"))?;
            Ok([scope.get(edge)?, Item::Tensor(g.int_scalar(DType::I32, at as i64))])
        };
        if let Some(side) = self.known_side(&predicate, count) {
            return Ok(arrival(scope, merge, side)?.into_iter().collect());
        }
        for node in frames.surroundings(nodes, choice).1 {
            let is_shared = variables::writes(nodes[node].op)
                && *scope.writers.entry((node, choice.depth)).or_insert(choice.merges[0])
                    != choice.merges[0];
            if is_shared {
                return Err(unsupported!(
                    "{} writes to a variable for two conds",
                    nodes[node].name
                ));
            }
        }
        let is_case = matches!(predicate, Item::Tensor(by) if g.dtype(by) != DType::Bool);
        let dtype = if is_case || count != 2 { DType::I32 } else { DType::Bool };
        // The second output of a `Merge`, which tells the input that it took, is seldom used.
        let width = if choice.tells_side { 2 } else { 1 };
        let results = self.build_branches(&predicate, dtype, count, &mut |this, side| {
            let outer = scope.taken.insert(choice.predicate, side);
            let results = scope.apart(|scope| {
                this.visit(scope, &frames.ends(nodes, &choice.merges, choice, side))?;
                let arrivals = choice.merges.iter().map(|&merge| arrival(scope, merge, side));
                arrivals.map_ok(|items| items.into_iter().take(width)).flatten_ok().collect()
            });
            scope.taken.remove(&choice.predicate);
            scope.taken.extend(outer.map(|side| (choice.predicate, side)));
            results
        })?;
        let of = |at: usize| -> Items {
            results.get(at * width..(at + 1) * width).unwrap_or(&results).into()
        };
        choice.merges.iter().enumerate().for_each(|(at, &node)| scope.set(node, of(at)));
        Ok(of(choice.merges.iter().position(|&node| node == merge).unwrap_or(0)))
    }
}
