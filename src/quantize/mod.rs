//! Quantization: of programs that arrive with it, and of float ones on request.
//!
//! In the graph it is `Quantize` and `Dequantize` around float ops, and `Dequantize` of a constant for
//! weights. The emitter makes integer kernels of those; what has none stays float between them.

mod build;
mod calibration;
mod composed;
mod constants;
mod equalize;
mod feedback;
mod grids;
mod interface;
mod plan;
mod prepare;
mod rehearsal;
mod request;
mod roles;
mod rounding;
mod roundings;
mod samples;
mod search;
mod statistics;
mod storage;
pub mod table;
mod weights;

pub use constants::{converted, quantized};
pub use samples::Samples;

use crate::error::Result;
use crate::graph::{Graph, Program, Rule};
use crate::op::Op;
use crate::options::Options;
use crate::progress::Progress;
use crate::tensor::Constant;

/// The int4 weights that share a scale. XNNPACK takes only multiples of this.
pub const BLOCK: usize = 32;

const SPELLINGS: &[Rule] = &[
    Rule { name: "scaled-weights", apply: composed::scaled_weights },
    Rule { name: "composed-layer", apply: composed::layer },
    Rule { name: "composed-requantizer", apply: composed::requantizer },
    Rule { name: "composed-dequantizer", apply: composed::dequantizer },
    Rule { name: "fold-small", apply: roundings::fold_small },
    Rule { name: "drop-repeated", apply: roundings::drop_repeated },
];

/// Brings the ways in which programs spell quantization to one form. It runs before `simplify`.
pub fn recognize(program: &mut Program) -> Result<()> {
    program.each_graph(|graph| match may_be_quantized(graph) {
        true => graph.apply_rules(SPELLINGS, &[]),
        false => Ok(()),
    })
}

/// Quantizes as the options ask, and leaves only forms that LiteRT has. `calibration` is the named arrays.
pub fn quantize(
    program: &mut Program,
    calibration: Option<&[(String, Constant)]>,
    options: &Options,
    progress: &dyn Progress,
) -> Result<()> {
    request::check(options)?;
    if let Some(mode) = options.quantize {
        request::quantize(program, mode, calibration, options, progress)?;
    }
    if let Some(io_type) = options.io_type {
        program
            .functions
            .iter_mut()
            .try_for_each(|function| interface::make_integer(function, io_type))?;
    }
    program.each_graph(|graph| {
        if may_be_quantized(graph) {
            graph.apply_rules(storage::RULES, &[])?;
            graph.apply_rules(storage::FALLBACKS, &[])?;
        }
        Ok(())
    })
}

fn may_be_quantized(g: &Graph) -> bool {
    g.nested_nodes(g.body()).iter().any(|node| match node.op {
        Op::Quantize(_) | Op::Dequantize(_) => true,
        Op::Convert(_) => g.dtype(node.inputs[0]).bits() == 8,
        _ => false,
    })
}
