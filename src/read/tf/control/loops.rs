//! Builds a `While` that carries as little as it can.
//!
//! TensorFlow passes weights, handles and two copies of the counter around every loop, and does not
//! say which sizes change. So the body is built again until what it is given fits what it gives.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::error::{Result, ensure, invalid, unsupported};
use crate::graph::{Graph, Value};
use crate::op::Op;
use crate::read::tf::body::{Body, Edge};
use crate::read::tf::item::Item;
use crate::read::tf::lists::Watermark;
use crate::read::tf::types;
use crate::read::tf::walk::Importer;
use crate::tensor::{Constant, DType, Dim, Type};

#[derive(Clone, Copy)]
pub enum Part {
    Condition,
    Body,
}

/// What a turn does to one part of the state, as far as the nodes alone tell.
pub enum Step {
    Keeps,
    Adds(Constant),
    Other,
}

impl Step {
    pub fn of(body: &Body, current: Edge, next: Edge) -> Self {
        let next = body.origin(next);
        let node = &body.nodes[next.node];
        let literal = |edge: Edge| {
            let node =
                Some(&body.nodes[body.origin(edge).node]).filter(|node| node.op == "Const")?;
            types::constant(node.attrs.get("value").ok()?).ok()
        };
        match (node.op, &node.inputs[..]) {
            _ if next == current => Self::Keeps,
            ("Add" | "AddV2", &[x, amount]) if body.origin(x) == current => {
                literal(amount).map_or(Self::Other, Self::Adds)
            }
            _ => Self::Other,
        }
    }
}

enum Slot {
    /// The same in every turn.
    Fixed(Item),
    /// Always equal to this earlier slot.
    Twin(usize),
    /// `ty` holds for every turn.
    Carried { item: Item, initial: Value, ty: Type },
}

impl Slot {
    fn carrying(g: &Graph, item: Item) -> Self {
        match item.value() {
            Some(initial) => Self::Carried { item, initial, ty: g.ty(initial).clone() },
            None => Self::Fixed(item),
        }
    }
}

/// The state, given the values that are carried.
fn state(slots: &[Slot], values: &[Value]) -> Vec<Item> {
    let (mut values, mut state) = (values.iter(), Vec::<Item>::new());
    for slot in slots {
        state.push(match slot {
            Slot::Fixed(item) => item.clone(),
            Slot::Twin(of) => state[*of].clone(),
            Slot::Carried { item, initial, .. } => item.holding(*values.next().unwrap_or(initial)),
        });
    }
    state
}

type Run<'r, I> = &'r mut dyn FnMut(&mut I, Part, &[Item]) -> Result<Vec<Item>>;

impl Importer<'_, '_> {
    pub(super) fn build_loop(
        &mut self,
        initial: &[Item],
        steps: &[Step],
        run: Run<Self>,
    ) -> Result<Vec<Item>> {
        let (g, outside, needed) = (self.g, Watermark::now(), self.faults.needed.len());
        let mut counters = FxHashMap::default();
        let slot = |(index, (item, step)): (usize, (&Item, &Step))| match (item, step) {
            (_, Step::Keeps) => Slot::Fixed(item.clone()),
            (Item::Tensor(start), Step::Adds(amount)) => {
                match *counters.entry((*start, amount.clone())).or_insert(index) {
                    first if first < index => Slot::Twin(first),
                    _ => Slot::carrying(g, item.clone()),
                }
            }
            _ => Slot::carrying(g, item.clone()),
        };
        let mut slots = initial.iter().zip(steps).enumerate().map(slot).collect_vec();
        loop {
            self.faults.needed.truncate(needed);
            let carried = slots.iter().filter_map(|slot| match slot {
                Slot::Carried { initial, ty, .. } => Some((*initial, ty.clone())),
                _ => None,
            });
            let (values, types): (Vec<Value>, Vec<Type>) = carried.unzip();
            let mut next = Vec::new();
            let mut body = g.region(&types, |params| {
                next = run(self, Part::Body, &state(&slots, params))?;
                Ok(Vec::new())
            })?;
            // In the first turn, each size that changes is still that of the initial value.
            let first_sizes: FxHashMap<_, _> = (types.iter().zip(&values))
                .flat_map(|(ty, &value)| ty.shape.iter().zip(g.shape(value)))
                .filter_map(|(dim, first)| Some((dim.as_symbol()?, first)))
                .collect();
            let at_first = |dim: &Dim| dim.substitute(&|s| first_sizes.get(&s).map(|&d| d.clone()));
            let (current, mut settled) = (state(&slots, &body.params), true);
            for (slot, current, next) in itertools::izip!(&mut slots, &current, &next) {
                let revised =
                    revise(g, slot, current, next, &at_first, outside).unwrap_or_else(|error| {
                        let fault = self.faults.add(Some(error.at(&g.location())), Vec::new());
                        Some(Slot::Fixed(Item::Fault(fault)))
                    });
                match (revised, &slot) {
                    (Some(revised), _) => (*slot, settled) = (revised, false),
                    (None, Slot::Carried { .. }) => body.results.extend(next.value()),
                    (None, _) => {}
                }
            }
            if !settled {
                continue;
            }
            let mut fault = None;
            let condition = g.region(&types, |params| {
                let results = run(self, Part::Condition, &state(&slots, params))?;
                let [result] = &results[..] else {
                    return Err(invalid!("a condition has one result"));
                };
                fault = self
                    .faults
                    .among(next.iter().filter(|_| result.fault().is_some()).chain([result]));
                fault.map_or_else(
                    || Ok(vec![self.selector(result, DType::Bool)?]),
                    |_| Ok(Vec::new()),
                )
            })?;
            return Ok(match fault {
                Some(fault) => self.abandon(fault, &[condition, body]),
                None => state(&slots, &g.push(Op::While, &values, vec![condition, body])?),
            });
        }
    }
}

/// What a slot must become for a turn to take it from `current` to `next`, if it does not fit already.
fn revise(
    g: &Graph,
    slot: &Slot,
    current: &Item,
    next: &Item,
    at_first: &dyn Fn(&Dim) -> Dim,
    outside: Watermark,
) -> Result<Option<Slot>> {
    let changes_kind = || unsupported!("the loop changes the kind or the rank of what it carries");
    Ok(match (slot, next) {
        (Slot::Twin(_) | Slot::Fixed(Item::Fault(_)), _) => None,
        (_, Item::Fault(_)) => Some(Slot::Fixed(next.clone())),
        (Slot::Fixed(item), _) if item == next => None,
        // The first write tells the shape of a list's elements.
        (Slot::Fixed(Item::List(list)), Item::List(written)) if list.stacked().is_none() => {
            let like = g.ty(written.stacked().ok_or_else(changes_kind)?);
            let like = Type::new(like.dtype, like.shape.iter().map(at_first));
            Some(Slot::carrying(g, Item::List(list.stacked_like(g, &like, outside)?)))
        }
        (Slot::Fixed(item), _) => Some(Slot::carrying(g, item.clone()))
            .filter(|slot| matches!(slot, Slot::Carried { .. }))
            .map(Some)
            .ok_or_else(changes_kind)?,
        (Slot::Carried { item, .. }, _) if current == next => Some(Slot::Fixed(item.clone())),
        (Slot::Carried { item, initial, ty }, _) => {
            let found = g.ty(next.value().ok_or_else(changes_kind)?);
            ensure!(found.dtype == ty.dtype, "the loop turns {ty} into {found}");
            if found.rank() != ty.rank() {
                return Err(changes_kind());
            }
            let sizes = itertools::izip!(&ty.shape, g.shape(*initial), &found.shape);
            let widened =
                Type::new(ty.dtype, sizes.map(|(dim, first, found)| widen(dim, first, found)));
            let mut revised = item.clone();
            if let (Item::List(list), Item::List(next)) = (&mut revised, next) {
                list.allow_for(next);
            }
            let is_same = widened == *ty && revised == *item;
            (!is_same).then_some(Slot::Carried { item: revised, initial: *initial, ty: widened })
        }
    })
}

/// A size for every turn, where it was `first`, is taken to be `dim`, and becomes `found`.
fn widen(dim: &Dim, first: &Dim, found: &Dim) -> Dim {
    let least = dim.bounds().0.min(found.bounds().0).clamp(0, 1);
    match dim == found || (dim != first && least == dim.bounds().0) {
        true => dim.clone(),
        false => Dim::at_least(least),
    }
}
