//! Makes a graph of kernel-shaped ops fast: layout, fusion and algebra. It removes what `lower` left.

mod attention;
mod channels_last;
mod convolutions;
mod dense;
mod depthwise;
mod layers;
mod layout;
mod matmul;
mod min_cut;
mod pads;
mod recurrent;
mod reductions;
mod resize;
mod slice_early;
mod slices;
mod stacking;
mod transposes;
mod winograd;

pub use channels_last::move_channels_last;
pub use layers::fuse_affine;

use crate::error::{Error, Result};
use crate::graph::{Program, Rule};
use crate::options::{Options, QuantizeMode, Target};
use crate::simplify::{ALGEBRA, IDIOMS, LOOP_PASSES, Pass, run_passes};

/// These build transposes or let them pass, so they come before the layout is chosen.
const IMAGE_IDIOMS: &[Rule] = &[
    Rule { name: "nearest-resize", apply: resize::nearest_resize },
    Rule { name: "norm-in-place", apply: reductions::norm_in_place },
    Rule { name: "space-to-depth", apply: transposes::space_to_depth },
];

const PASSES: &[Pass] = &[("layout", layout::choose_layouts)];

const FUSIONS: &[Rule] = &[
    Rule { name: "sink-transpose", apply: transposes::sink_transpose },
    Rule { name: "transpose-as-reshape", apply: transposes::transpose_as_reshape },
    Rule { name: "merge-transposes", apply: transposes::merge_across_reshape },
    Rule { name: "fuse-scale-and-bias", apply: layers::fuse_following_affine },
    Rule { name: "fuse-flatten-order", apply: layers::fuse_flatten_order },
    Rule { name: "fuse-pad", apply: pads::fuse_pad },
    Rule { name: "pad-with-zeros", apply: pads::pad_with_zeros },
    Rule { name: "merge-concats", apply: slices::merge_concats },
    Rule { name: "slice-once", apply: slices::slice_once },
    Rule { name: "fuse-matmul-transpose", apply: matmul::fuse_transposes },
];

const LATE_PASSES: &[Pass] = &[
    ("split-layer", dense::split_layers),
    ("slice-early", slice_early::slice_early),
    ("project-steps-at-once", recurrent::project_steps_at_once),
    ("stack-in-blocks", stacking::stack_in_blocks),
];

/// Equal work in the form that XNNPACK does fastest. These would hide what the other rules match.
const TUNINGS: &[Rule] = &[
    Rule { name: "split-reduction", apply: reductions::split_reduction },
    Rule { name: "widen-shallow-convolution", apply: convolutions::widen_shallow },
    Rule { name: "upsample-by-product", apply: convolutions::upsample_by_product },
];

/// Sums in pieces, which XNNPACK does faster. GPUs would gain nothing, and integer kernels would round each piece.
const PIECEWISE: &[Rule] = &[
    Rule { name: "split-depthwise", apply: depthwise::split_depthwise },
    Rule { name: "attend-by-heads", apply: attention::attend_by_heads },
];

/// Dense layers become other products, whose weights have no quantized kernels.
const FOR_FLOATS: &[Rule] = &[Rule { name: "project-queries", apply: attention::project_queries }];

/// These trade file size and last digits for speed.
const FOR_CPU: &[Rule] = &[
    Rule { name: "winograd", apply: winograd::winograd },
    Rule { name: "norm-in-two-steps", apply: reductions::norm_in_two_steps },
];
const CPU_PASSES: &[Pass] = &[("fuse-norm-into-layers", dense::fuse_preceding_affines)];

/// `shrink-constant` would undo this.
const LAST: &[Rule] = &[Rule { name: "lengthen-constant", apply: reductions::lengthen_constant }];

pub fn optimize(program: &mut Program, options: &Options) -> Result<()> {
    let disabled = &options.disabled_rewrites;
    let names = rewrite_names();
    if let Some(unknown) = disabled.iter().find(|name| !names.contains(&name.as_str())) {
        let names = names.join(", ");
        return Err(Error::Usage(format!(
            "there is no rewrite {unknown:?}; the rewrites are {names}"
        )));
    }
    if let Some(names) = &options.channels_last {
        move_channels_last(program, names)?;
    }
    let fusions = [FUSIONS, ALGEBRA].concat();
    program.each_graph(|graph| {
        graph.apply_rules(&[IMAGE_IDIOMS, ALGEBRA].concat(), disabled)?;
        run_passes(graph, PASSES, options)?;
        graph.apply_rules(&fusions, disabled)?;
        run_passes(graph, LATE_PASSES, options)?;
        graph.apply_rules(&fusions, disabled)?;
        graph.apply_rules(TUNINGS, disabled)?;
        if options.quantize.is_none() {
            graph.apply_rules(FOR_FLOATS, disabled)?;
        }
        let rounds = matches!(options.quantize, Some(QuantizeMode::Int8 | QuantizeMode::Int16x8));
        if options.target != Target::Gpu && !rounds {
            graph.apply_rules(PIECEWISE, disabled)?;
        }
        // Transformed weights are no good to quantize: their cells differ widely in range.
        if options.target == Target::Cpu && options.quantize.is_none() {
            graph.apply_rules(FOR_CPU, disabled)?;
            run_passes(graph, CPU_PASSES, options)?;
        }
        graph.apply_rules(&fusions, disabled)?;
        graph.apply_rules(LAST, disabled)
    })
}

/// Every name that `--disable-rewrite` takes.
pub fn rewrite_names() -> Vec<&'static str> {
    let rules =
        [IDIOMS, ALGEBRA, IMAGE_IDIOMS, FUSIONS, TUNINGS, PIECEWISE, FOR_FLOATS, FOR_CPU, LAST]
            .concat();
    let passes = [LOOP_PASSES, PASSES, LATE_PASSES, CPU_PASSES].concat();
    rules.iter().map(|rule| rule.name).chain(passes.iter().map(|pass| pass.0)).collect()
}
