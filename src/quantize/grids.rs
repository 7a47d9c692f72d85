//! Chooses a grid for every value, from its statistics and from what the kernels around it need.

use rustc_hash::{FxHashMap, FxHashSet};

use super::calibration::Calibration;
use super::roles::{Role, role};
use super::statistics::Spread;
use crate::graph::{Graph, Node, Value};
use crate::op::{Binary, Grid, Op, Unary};
use crate::tensor::DType;

/// A score this far below all others has no weight in a softmax that 16 bits could tell from 0.
const MASK_MARGIN: f32 = 12.0;

pub struct Grids {
    /// For a value that shares another's grid, that value.
    owners: FxHashMap<Value, Value>,
    /// For each owner, its grid and how much rounding to that disturbs a typical element.
    chosen: FxHashMap<Value, (Grid, f64)>,
    /// Whether the value may hold masks, positive and negative.
    masks: FxHashMap<Value, [bool; 2]>,
}

impl Grids {
    pub fn choose(g: &Graph, calibration: &Calibration, storage: DType) -> Self {
        let nodes = g.nested_nodes(g.body());
        let (owners, masks) = (owners(g, &nodes, storage), masks(&nodes, calibration));
        let mut grids = Self { owners, chosen: FxHashMap::default(), masks };
        // XNNPACK takes a product only if its second operand has no zero point.
        let products = nodes.iter().filter(|node| matches!(node.op, Op::BatchMatMul { .. }));
        let symmetric: FxHashSet<Value> =
            products.map(|node| grids.owner(node.inputs[1])).collect();
        for (&value, spread) in &calibration.spreads {
            let producer = g.producer(value);
            let grid = match producer.and_then(|node| role(g, node, storage)) {
                Some(Role::Fixed(grid)) => grid,
                _ => {
                    let is_symmetric = storage == DType::I16 || symmetric.contains(&value);
                    let extent = match g.as_constant(value) {
                        Some(_) => spread.extent,
                        None => {
                            expected_extent(producer, spread, calibration, storage, is_symmetric)
                        }
                    };
                    covering(grids.with_masks(value, extent, calibration), storage, is_symmetric)
                }
            };
            let noise = spread.typical().map_or(0.0, |size| f64::from(grid.scale) / size);
            grids.chosen.insert(value, (grid, noise));
        }
        grids
    }

    pub fn owner(&self, value: Value) -> Value {
        *self.owners.get(&value).unwrap_or(&value)
    }

    /// `None` if no sample reached the value.
    pub fn of(&self, value: Value) -> Option<Grid> {
        Some(self.chosen.get(&self.owner(value))?.0)
    }

    pub fn noise(&self, value: Value) -> f64 {
        self.chosen.get(&self.owner(value)).map_or(0.0, |chosen| chosen.1)
    }

    pub fn holds_masks(&self, value: Value) -> bool {
        self.masks.get(&value).is_some_and(|masks| masks.contains(&true))
    }

    /// Masks saturate, so a grid need only reach far enough for them to outweigh any score.
    fn with_masks(
        &self,
        value: Value,
        mut extent: [f32; 2],
        calibration: &Calibration,
    ) -> [f32; 2] {
        let (Some(masks), Some(scores)) = (self.masks.get(&value), calibration.scores.get(&value))
        else {
            return extent;
        };
        let mut origin = [*scores, self.owner(*scores)].into_iter();
        let spread = origin.find_map(|scores| calibration.spreads.get(&scores));
        let reach = spread.map_or(0.0, |spread| spread.extent[0] + spread.extent[1]) + MASK_MARGIN;
        for side in (0..2).filter(|&side| masks[side]) {
            let is_scores = self.owner(*scores) == value;
            extent[side] += if is_scores { MASK_MARGIN } else { reach };
        }
        extent
    }
}

fn owners(g: &Graph, nodes: &[&Node], storage: DType) -> FxHashMap<Value, Value> {
    let mut owners = FxHashMap::default();
    let is_free = |x: Value| {
        let producer = g.producer(x).and_then(|node| role(g, node, storage));
        g.uses(x) == 1 && matches!(producer, Some(Role::Layer | Role::Rescales | Role::Joins))
    };
    // What is only joined with others is computed on the grid of them all.
    for node in nodes.iter().rev().filter(|node| role(g, node, storage) == Some(Role::Joins)) {
        let owner = *owners.get(&node.output()).unwrap_or(&node.output());
        match node.op {
            // Other inputs read other rows of a table.
            Op::Take { .. } | Op::GatherNd | Op::DynamicSlice(_) => {
                owners.entry(node.output()).or_insert(node.inputs[0]);
            }
            _ => owners.extend(node.inputs.iter().filter(|&&x| is_free(x)).map(|&x| (x, owner))),
        }
    }
    for node in nodes {
        if matches!(role(g, node, storage), Some(Role::Inherits | Role::Blends)) {
            let x = node.inputs[0];
            owners.insert(node.output(), *owners.get(&x).unwrap_or(&x));
        }
    }
    owners
}

/// What is made from a mask is masked too, even if no sample has switched the mask on.
fn masks(nodes: &[&Node], calibration: &Calibration) -> FxHashMap<Value, [bool; 2]> {
    let seen = |value: &Value| Some((*value, calibration.spreads.get(value)?.masks));
    let mut masks: FxHashMap<_, _> = calibration.scores.keys().filter_map(seen).collect();
    for node in nodes {
        let Some(&y) = node.outputs.first().filter(|y| calibration.scores.contains_key(y)) else {
            continue;
        };
        let any = |side: usize| node.inputs.iter().any(|x| masks.get(x).is_some_and(|m| m[side]));
        let inherited = match node.op {
            Op::Binary(Binary::Min) => [false, any(1)],
            Op::Binary(_) => [false, any(0) || any(1)],
            _ => [any(0), any(1)],
        };
        let own = masks.entry(y).or_default();
        *own = [own[0] || inherited[0], own[1] || inherited[1]];
    }
    masks
}

/// The extent for inputs that are like the samples, but not among them.
fn expected_extent(
    producer: Option<&Node>,
    spread: &Spread,
    calibration: &Calibration,
    storage: DType,
    is_symmetric: bool,
) -> [f32; 2] {
    // Few samples understate a range. In 16 bits, room to spare costs next to nothing.
    let (extent, room) = match storage {
        DType::I16 => (spread.extent, 2.0),
        _ => {
            let room = 1.0 + 0.25 / calibration.samples as f32;
            (spread.least_error_extent(255.0, is_symmetric), room)
        }
    };
    let bound = match producer.map(|node| &node.op) {
        Some(Op::Unary(Unary::Relu6)) => 6.0,
        Some(Op::Unary(Unary::ReluN1To1)) => 1.0,
        _ => f32::MAX,
    };
    extent.map(|size| (size * room).min(bound))
}

/// The finest grid that holds 0 and reaches this far above and below it.
fn covering(extent: [f32; 2], storage: DType, is_symmetric: bool) -> Grid {
    // A value that was always 0 is most likely a flag that no sample has set.
    let [above, below] = if extent[0] + extent[1] < 1e-20 { [1.0; 2] } else { extent };
    let mut grid = Grid { storage, scale: 1.0, zero_point: 0 };
    let (low, high) = grid.range();
    if is_symmetric {
        grid.scale = above.max(below) / high as f32;
    } else {
        grid.scale = (above + below) / (high - low) as f32;
        grid.zero_point = low + (below / grid.scale).round() as i64;
    }
    grid
}
