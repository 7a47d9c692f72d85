//! Bounds on what inlining may come to, checked before anything is built.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use crate::error::{Result, ensure, invalid};
use crate::read::mlir::tree::{Attribute, Function, Module, Op, Region};

/// The most ops of a signature, with every call inlined.
const MAX_OPS: usize = 4_000_000;

/// How deeply calls and regions together may nest.
const MAX_NESTING: usize = 128;

/// A body may be built twice, so each loop around it can double the time.
const MAX_LOOP_NESTING: usize = 14;

/// What a function comes to when its calls are inlined.
#[derive(Clone, Copy, Default)]
struct Extent {
    ops: usize,
    nesting: usize,
    loop_nesting: usize,
}

struct Survey<'a> {
    module: &'a Module,
    /// `None` while the function is being measured.
    extents: FxHashMap<&'a str, Option<Extent>>,
}

/// Refuses recursion, and programs too large or too deep.
pub(super) fn check(module: &Module, function: &Function) -> Result<()> {
    Survey { module, extents: FxHashMap::default() }.function(function, 0).map(drop)
}

pub(super) fn count_visit(visits: &Cell<usize>) -> Result<()> {
    visits.update(|count| count + 1);
    check_ops(visits.get())
}

fn check_ops(count: usize) -> Result<()> {
    ensure!(
        count <= MAX_OPS,
        "with its calls inlined, the program is past the limit of {MAX_OPS} ops"
    );
    Ok(())
}

fn check_nesting(nesting: usize) -> Result<()> {
    ensure!(
        nesting <= MAX_NESTING,
        "calls and regions nest deeper than the limit of {MAX_NESTING}"
    );
    Ok(())
}

/// The names of the functions that an op may run.
pub(super) fn callees(op: &Op) -> impl Iterator<Item = &str> {
    let listed = op.attributes.list("called_computations").unwrap_or_default();
    let named = ["callee", "decomposition"].into_iter().filter_map(|key| op.attributes.get(key));
    named.chain(listed).filter_map(Attribute::as_str)
}

impl<'a> Survey<'a> {
    fn function(&mut self, function: &'a Function, nesting: usize) -> Result<Extent> {
        let name = &*function.name;
        match self.extents.get(name) {
            Some(Some(extent)) => return check_nesting(nesting + extent.nesting).map(|()| *extent),
            Some(None) => {
                return Err(invalid!("@{name} calls itself, and LiteRT has no recursion"));
            }
            None => self.extents.insert(name, None),
        };
        let extent = self.region(&function.body, nesting)?;
        self.extents.insert(name, Some(extent));
        Ok(extent)
    }

    fn region(&mut self, region: &'a Region, nesting: usize) -> Result<Extent> {
        check_nesting(nesting + 1)?;
        let ops = region.arguments.len() + region.ops.len() + region.results.len();
        let mut total = Extent { ops, nesting: 1, loop_nesting: 0 };
        let mut include = |inner: Extent| {
            total.ops += inner.ops;
            total.nesting = total.nesting.max(inner.nesting + 1);
            total.loop_nesting = total.loop_nesting.max(inner.loop_nesting);
            ensure!(
                total.loop_nesting <= MAX_LOOP_NESTING,
                "loops nest deeper than the limit of {MAX_LOOP_NESTING}"
            );
            check_ops(total.ops)
        };
        let module = self.module;
        for op in &region.ops {
            for inner in &op.regions {
                let mut extent = self.region(inner, nesting + 1)?;
                extent.loop_nesting += usize::from(&*op.name == "while");
                include(extent)?;
            }
            for callee in callees(op).filter_map(|name| module.function(name).ok()) {
                let extent = self.function(callee, nesting + 1);
                extent.and_then(&mut include).map_err(|error| error.at(&op.location))?;
            }
        }
        Ok(total)
    }
}
