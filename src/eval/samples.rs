//! Seeded inputs for a graph.

use fastrand::Rng;
use itertools::Itertools;

use super::sizes::Sizes;
use crate::error::{Result, invalid};
use crate::graph::{Graph, Node};
use crate::op::Op;
use crate::tensor::{Atom, DType, Dim, Tensor, element_count};

/// Tried in turn for the dynamic sizes, as (on a first axis, on any other).
const DYNAMIC_SIZES: [(i64, i64); 8] =
    [(2, 5), (2, 8), (2, 32), (2, 64), (2, 256), (8, 8), (512, 512), (1, 1)];

/// Integers with no other hint are below this: they may be counts, positions or masks.
const SMALL_INTEGERS: usize = 4;

/// Floats from the standard normal distribution, any booleans and bytes, and small wider integers.
pub fn random_tensor(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Tensor {
    let count = shape.iter().product();
    let mut normal = || {
        libm::sqrt(-2.0 * libm::log(1.0 - rng.f64())) * libm::cos(std::f64::consts::TAU * rng.f64())
    };
    match dtype {
        DType::C64 => {
            Tensor::new(shape, (0..count).map(|_| [normal() as f32, normal() as f32]).collect())
        }
        _ if dtype.is_float() => Tensor::from_f64s(dtype, shape, (0..count).map(|_| normal())),
        _ if dtype.size() == 1 => integers(rng, dtype, shape, 1 << dtype.bits()),
        _ => integers(rng, dtype, shape, SMALL_INTEGERS),
    }
}

fn integers(rng: &mut Rng, dtype: DType, shape: &[usize], limit: usize) -> Tensor {
    Tensor::from_i64s(
        dtype,
        shape,
        (0..shape.iter().product()).map(|_: usize| rng.i64(0..limit as i64)),
    )
}

/// A tensor for each parameter. Dynamic sizes are small ones that every op accepts, and integers that
/// index a table stay inside it.
pub fn sample_inputs(graph: &Graph, seed: u64) -> Result<Vec<Tensor>> {
    let nodes = graph.nested_nodes(graph.body());
    let candidates = DYNAMIC_SIZES.map(|choice| chosen_sizes(graph, choice));
    let accepted =
        candidates.iter().find(|sizes| nodes.iter().all(|node| accepts(graph, node, sizes)));
    let sizes = accepted.unwrap_or(&candidates[0]);
    let (rows, mut rng) = (table_rows(graph, &nodes, sizes), Rng::with_seed(seed));
    let sample = |&param| {
        let ty = sizes.ty(graph.ty(param));
        let shape =
            ty.sizes().ok_or_else(|| invalid!("no sizes were found for {}", graph.ty(param)))?;
        element_count(&shape)?;
        Ok(match rows[param.index()].filter(|_| ty.dtype.is_int() && ty.dtype.size() > 1) {
            // Room for an offset on the way, such as the one of position embeddings.
            Some(rows @ 16..) => integers(&mut rng, ty.dtype, &shape, rows / 2),
            Some(rows) => integers(&mut rng, ty.dtype, &shape, rows.max(1)),
            None => random_tensor(&mut rng, ty.dtype, &shape),
        })
    };
    graph.body().params.iter().map(sample).collect()
}

fn chosen_sizes(graph: &Graph, (first, other): (i64, i64)) -> Sizes {
    let mut sizes = Sizes::default();
    let axes = graph.body().params.iter().flat_map(|&param| graph.shape(param).iter().enumerate());
    for (axis, dim) in axes.sorted_by_key(|(axis, _)| *axis == 0) {
        for symbol in dim.symbols().into_iter().map(|symbol| Dim::from(Atom::Symbol(symbol))) {
            sizes.bind(&symbol, symbol.bounds().0.max(if axis == 0 { first } else { other }));
        }
    }
    sizes
}

/// Whether the node passes its shape rule with these sizes, and gives no result that they leave empty.
fn accepts(graph: &Graph, node: &Node, sizes: &Sizes) -> bool {
    let operands = node.inputs.iter().map(|&input| sizes.ty(graph.ty(input))).collect_vec();
    let mut dims = node.outputs.iter().flat_map(|&output| graph.shape(output));
    let passes = |op: Op| op.infer(&operands.iter().collect_vec(), &[]).is_ok();
    !dims.any(|dim| dim.fixed().is_none() && sizes.value(dim).is_ok_and(|size| size < 1))
        && (!node.regions.is_empty() || sizes.fix(&node.op).map_or(true, passes))
}

/// For each value, the length of the shortest axis that it, or an integer made from it, indexes.
fn table_rows(graph: &Graph, nodes: &[&Node], sizes: &Sizes) -> Vec<Option<usize>> {
    let mut rows = vec![None::<usize>; graph.value_count()];
    for node in nodes.iter().rev() {
        let (users, limit) = match (&node.op, &node.inputs[..]) {
            (Op::Take { .. } | Op::Gather { .. } | Op::GatherNd, [table, indices]) => {
                let axes = match &node.op {
                    Op::Take { axis, .. } => vec![*axis],
                    Op::Gather { axes, .. } => axes.indexed.clone(),
                    _ => {
                        (0..graph.shape(*indices).last().and_then(Dim::size).unwrap_or(0)).collect()
                    }
                };
                let length = |axis: usize| sizes.substituted(&graph.shape(*table)[axis]).size();
                (std::slice::from_ref(indices), axes.into_iter().filter_map(length).min())
            }
            (_, inputs) => {
                (inputs, node.outputs.iter().filter_map(|output| rows[output.index()]).min())
            }
        };
        for user in users.iter().filter(|&&user| graph.dtype(user).is_int()) {
            rows[user.index()] = rows[user.index()].into_iter().chain(limit).min();
        }
    }
    rows
}
