//! What JAX's shape polymorphism says about sizes in its assertions.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Importer;
use super::site::{Frame, Site};
use crate::error::{Error, Result};
use crate::graph::{Graph, Value};
use crate::op::{Comparison, Op};
use crate::options::Options;
use crate::read::mlir::entry::Entry;
use crate::read::mlir::tree::{self, Module};
use crate::tensor::{Atom, Dim, Shape, Symbol};

pub(super) const ASSERTION: &str = "shape_assertion";

/// The inputs' shapes, spelled so that what the function asserts of them holds by itself: equal sizes
/// are one symbol, and a multiple of 2 is twice a symbol.
pub(super) fn input_shapes(
    module: &Module,
    entry: &Entry,
    options: &Options,
) -> Result<Vec<Shape>> {
    let (function, body) = (entry.function, &entry.function.body);
    let mut shapes = entry.inputs.iter().map(|input| input.shape.clone()).collect_vec();
    let asserts =
        |op: &tree::Op| op.attributes.string("call_target_name").is_ok_and(|n| n == ASSERTION);
    let Some(last) = body.ops.iter().rposition(asserts) else { return Ok(shapes) };
    let g = Graph::new();
    let (importer, frame) =
        (Importer::new(&g, module, options), Frame::new(function, &function.location));
    let arguments =
        importer.real_arguments(function, importer.entry_arguments(entry, &shapes)?.1)?;
    frame.define(&g, &body.arguments, &arguments)?;
    body.ops[..=last].iter().try_for_each(|op| importer.visit(&frame, body, op))?;
    let mut solved = FxHashMap::<Symbol, Dim>::default();
    for condition in importer.assertions.take() {
        let Some((comparison, gap)) = asserted_gap(&g, condition) else { continue };
        let gap = gap.substitute(&|symbol| solved.get(&symbol).cloned());
        let solution = if comparison == Comparison::Eq { solve(&gap) } else { raise(&gap) };
        if let Some((symbol, size)) = solution {
            let replace = |other| (other == symbol).then(|| size.clone());
            let mentions = |dim: &&mut Dim| dim.symbols().contains(&symbol);
            solved.values_mut().filter(mentions).for_each(|dim| *dim = dim.substitute(&replace));
            solved.insert(symbol, size);
        }
    }
    for size in shapes.iter_mut().flatten() {
        *size = size.substitute(&|symbol| solved.get(&symbol).cloned());
    }
    Ok(shapes)
}

/// A size that the condition says is 0, or is at least 0.
fn asserted_gap(g: &Graph, condition: Value) -> Option<(Comparison, Dim)> {
    let (&Op::Compare { comparison, .. }, &[a, b]) = g.def(condition)? else { return None };
    let gap = g.known_dims(a)?.pop()? - g.known_dims(b)?.pop()?;
    match comparison {
        Comparison::Eq | Comparison::Ge => Some((comparison, gap)),
        Comparison::Le => Some((Comparison::Ge, -gap)),
        _ => None,
    }
}

/// The summands that are a multiple of one symbol.
fn linear_terms(dim: &Dim) -> impl Iterator<Item = (Symbol, i64)> {
    dim.terms().filter_map(|term| match term {
        ([Atom::Symbol(symbol)], scale) => Some((*symbol, scale)),
        _ => None,
    })
}

/// A symbol, and the size for it that makes `gap` 0.
fn solve(gap: &Dim) -> Option<(Symbol, Dim)> {
    let solves = |(symbol, size): &(Symbol, Dim)| {
        !size.symbols().contains(symbol)
            && gap.substitute(&|other| (other == *symbol).then(|| size.clone())) == 0
    };
    // The later of two symbols goes, since the earlier has been given its bounds.
    let units = linear_terms(gap).filter(|term| term.1.abs() == 1).collect_vec();
    let isolated =
        units.iter().rev().map(|&(s, sign)| (s, Dim::from(Atom::Symbol(s)) - gap * sign));
    // A remainder of 0 reads `s + c - n * floor((s + c) / n)`.
    let multiple = gap.terms().find_map(|term| match (term, units.as_slice()) {
        (([Atom::FloorDiv(dividend, by)], _), &[(symbol, 1)]) => {
            let offset = (Dim::from(Atom::Symbol(symbol)) - dividend).floor_mod(by);
            offset.fixed().map(|offset| (symbol, Dim::unknown() * by + offset))
        }
        _ => None,
    });
    multiple.into_iter().chain(isolated).find(solves)
}

/// A symbol, and one with the lower bound that keeps `gap` from being negative.
fn raise(gap: &Dim) -> Option<(Symbol, Dim)> {
    let (symbol, scale) = linear_terms(gap).exactly_one().ok().filter(|term| term.1 > 0)?;
    let old = Dim::from(Atom::Symbol(symbol));
    let least = (&old * scale - gap).ceil_div(scale).fixed()?;
    (old.bounds().0 < least && least <= old.bounds().1).then(|| (symbol, Dim::at_least(least)))
}

/// An assertion that pinned sizes break is an error. One that only a run can decide is dropped.
pub(super) fn assertion(site: &Site) -> Result<Vec<Value>> {
    let (g, ([condition], sizes)) = (site.g, site.leading()?);
    if g.is_number(condition, 0.0) {
        let mut message =
            site.attributes.string("error_message").unwrap_or("an assertion fails").to_owned();
        for (index, &size) in sizes.iter().enumerate().take(32) {
            let size = g.as_number(size).map_or("?".to_owned(), |size| size.to_string());
            message = message.replace(&format!("{{{index}}}"), &size);
        }
        return Err(Error::invalid(message)
            .advise("give --input-shape sizes that the model was exported for"));
    }
    site.importer.assertions.borrow_mut().push(condition);
    Ok(site.results.iter().zip(&site.inputs).map(|(_, &x)| x).collect())
}
