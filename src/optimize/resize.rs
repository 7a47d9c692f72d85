//! Nearest-neighbour upsampling, spelled as gathers or repeats along two neighbouring axes.

use itertools::Itertools;

use crate::graph::{Graph, Node, Value};
use crate::op::{Op, ResizeKind, Sampling};
use crate::simplify::repeats::as_repeated_cells;
use crate::tensor::{Dim, Permutation};

/// `x`, if `value` has each of its cells a fixed number of times in a row along each axis.
fn repeated(g: &Graph, value: Value) -> Option<Value> {
    match g.def(value)? {
        (&Op::Take { axis, batch_axes: 0 }, &[x, indices]) if g.rank(indices) == 1 => {
            let times = g.shape(value)[axis].exact_div(&g.shape(x)[axis])?.fixed()?;
            let is_repeat =
                |indices: Vec<i64>| indices.iter().zip(0..).all(|(&index, at)| index == at / times);
            (times > 1 && is_repeat(g.known_ints(indices)?)).then_some(x)
        }
        (Op::Reshape(_), _) => {
            let (x, times) = as_repeated_cells(g, value)?;
            times.iter().all(|times| times.fixed().is_some()).then_some(x)
        }
        _ => None,
    }
}

pub fn nearest_resize(g: &Graph, node: &Node) -> Option<Value> {
    let y = node.output();
    (g.rank(y) == 4 && g.dtype(y).is_float()).then_some(())?;
    let once = repeated(g, y)?;
    let x = repeated(g, once).filter(|_| g.uses(once) < 2).unwrap_or(once);
    let order = match (0..4).filter(|&axis| g.shape(x)[axis] != g.shape(y)[axis]).collect_vec()[..]
    {
        [1, 2] => Permutation::identity(4),
        [2, 3] => Permutation::moving(4, 1, 3),
        _ => return None,
    };
    let size: [Dim; 2] = [1, 2].map(|axis| g.shape(y)[order[axis]].clone());
    // Half-pixel centres are far from the cells' borders, so the kernel's rounding cannot matter.
    let resize = Op::Resize { kind: ResizeKind::Nearest, sampling: Sampling::HalfPixel, size };
    g.transpose(g.op(resize, &[g.transpose(x, &order).ok()?]).ok()?, &order.inverse()).ok()
}
