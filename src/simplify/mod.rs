//! Finds what a program means under the way that its framework spelled it: activations, softmax, means
//! and pools, constants that can be merged, repeats that need not be made, and work that loops redo.

mod activations;
pub mod affine;
mod attention;
mod bilinear;
pub mod loops;
mod probe;
mod reductions;
pub mod repeats;
pub mod reshapes;

use crate::error::Result;
use crate::graph::{Graph, Program, Rule};
use crate::options::Options;

/// Rules that hold before and after lowering alike, as they build no general op.
pub const ALGEBRA: &[Rule] = &[
    Rule { name: "sink-reshape", apply: reshapes::sink_reshape },
    Rule { name: "shrink-constant", apply: affine::shrink_constant },
    Rule { name: "merge-constants", apply: affine::merge_constants },
    Rule { name: "relu", apply: activations::relu },
    Rule { name: "square", apply: activations::square },
];

pub const IDIOMS: &[Rule] = &[
    Rule { name: "mean", apply: reductions::mean },
    Rule { name: "average-pool", apply: reductions::average_pool },
    Rule { name: "softmax", apply: reductions::softmax },
    Rule { name: "logistic", apply: activations::logistic },
    Rule { name: "activation", apply: activations::activation },
    Rule { name: "bilinear-resize", apply: bilinear::bilinear_resize },
    Rule { name: "sink-repeat", apply: repeats::sink_repeat },
    Rule { name: "unrepeated-product", apply: repeats::unrepeated_product },
    Rule { name: "mask-as-minimum", apply: attention::mask_as_minimum },
];

/// A rewrite that looks at a whole graph, under the name that switches it off.
pub type Pass = (&'static str, fn(&mut Graph) -> Result<()>);

pub const LOOP_PASSES: &[Pass] = &[("trim-loop", loops::trim_loops)];

pub fn simplify(program: &mut Program, options: &Options) -> Result<()> {
    let rules = [IDIOMS, ALGEBRA].concat();
    program.each_graph(|graph| {
        // Equal nodes are shared first, so that the rules see true use counts.
        graph.apply_rules(&[], &[])?;
        run_passes(graph, LOOP_PASSES, options)?;
        graph.apply_rules(&rules, &options.disabled_rewrites)
    })
}

pub fn run_passes(graph: &mut Graph, passes: &[Pass], options: &Options) -> Result<()> {
    let enabled = |(name, _): &&Pass| options.disabled_rewrites.iter().all(|off| off != name);
    passes.iter().filter(enabled).try_for_each(|(_, pass)| pass(graph))
}
