//! Reads a comparator as a list of keys: functions of one element that decide the order.

use rustc_hash::FxHashMap;

use crate::graph::{Block, Graph, Value};
use crate::op::{Binary, Comparison, Op};

/// A longer comparator is run as it is.
const MOST_KEYS: usize = 32;

pub(super) struct Key {
    /// A value of the comparator that depends on one of the two elements only.
    pub value: Value,
    pub descending: bool,
    pub total_order: bool,
}

/// What a value of the comparator computes, and from which elements.
#[derive(Clone, Copy)]
struct Form {
    /// Equal for the same function, whichever element it is applied to.
    formula: usize,
    /// Whether it depends on the first element, and on the second.
    sides: [bool; 2],
}

#[derive(PartialEq, Eq, Hash)]
enum Formula<'a> {
    Operand(usize),
    Outer(Value),
    Op(&'a Op, Vec<usize>),
}

struct Comparator<'a> {
    g: &'a Graph,
    forms: FxHashMap<Value, Form>,
}

/// The keys, most significant first, if the comparator is `a.k < b.k`, or
/// `a.k < b.k || (a.k == b.k && ...)`.
pub(super) fn keys(g: &Graph, region: &Block) -> Option<Vec<Key>> {
    let comparator = Comparator { g, forms: forms(g, region) };
    let (mut keys, mut rest) = (Vec::new(), region.results[0]);
    while keys.len() < MOST_KEYS {
        if let Some((key, _)) = comparator.ordering(rest) {
            keys.push(key);
            return Some(keys);
        }
        let (key, on_tie) = comparator.with_tie_break(rest)?;
        keys.push(key);
        rest = on_tie;
    }
    None
}

fn forms(g: &Graph, region: &Block) -> FxHashMap<Value, Form> {
    let mut numbers = FxHashMap::default();
    let mut number = |formula| {
        let next = numbers.len();
        *numbers.entry(formula).or_insert(next)
    };
    let mut forms = FxHashMap::default();
    for (index, &param) in region.params.iter().enumerate() {
        let sides = [index % 2 == 0, index % 2 == 1];
        forms.insert(param, Form { formula: number(Formula::Operand(index / 2)), sides });
    }
    for node in g.nodes(region).filter(|node| node.outputs.len() == 1 && node.regions.is_empty()) {
        let form = |x: &Value| {
            let outer = || Form { formula: number(Formula::Outer(*x)), sides: [false; 2] };
            forms.get(x).copied().unwrap_or_else(outer)
        };
        let operands: Vec<Form> = node.inputs.iter().map(form).collect();
        let formula = number(Formula::Op(&node.op, operands.iter().map(|x| x.formula).collect()));
        let sides = [0, 1].map(|side| operands.iter().any(|x| x.sides[side]));
        forms.insert(node.output(), Form { formula, sides });
    }
    forms
}

impl Comparator<'_> {
    /// `(comparison, key of the first element, total order)`, if `value` compares the elements' keys.
    fn comparison(&self, value: Value) -> Option<(Comparison, Value, bool)> {
        let (&Op::Compare { comparison, total_order }, &[a, b]) = self.g.def(value)? else {
            return None;
        };
        let (left, right) = (self.forms.get(&a)?, self.forms.get(&b)?);
        match (left.formula == right.formula, left.sides, right.sides) {
            (true, [true, false], [false, true]) => Some((comparison, a, total_order)),
            (true, [false, true], [true, false]) => Some((comparison.swapped(), b, total_order)),
            _ => None,
        }
    }

    /// The key that `value` orders by, and whether it is false for equal keys.
    fn ordering(&self, value: Value) -> Option<(Key, bool)> {
        use Comparison::*;
        let (comparison, value, total_order) = self.comparison(value)?;
        let key = Key { value, descending: matches!(comparison, Gt | Ge), total_order };
        (!matches!(comparison, Eq | Ne)).then_some((key, matches!(comparison, Lt | Gt)))
    }

    /// The first key, and what decides when it is equal.
    fn with_tie_break(&self, value: Value) -> Option<(Key, Value)> {
        self.g.find_in_binary(value, Binary::Or, |decided, tied| {
            let (key, true) = self.ordering(decided)? else { return None };
            let on_tie = self.g.find_in_binary(tied, Binary::And, |equal, on_tie| {
                let (comparison, other, total_order) = self.comparison(equal)?;
                let is_same_key = self.forms[&other].formula == self.forms[&key.value].formula;
                (comparison == Comparison::Eq && is_same_key && total_order == key.total_order)
                    .then_some(on_tie)
            })?;
            Some((key, on_tie))
        })
    }
}
