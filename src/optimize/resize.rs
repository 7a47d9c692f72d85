//! Nearest-neighbour upsampling, spelled as gathers or repeats along two neighbouring axes.

use crate::graph::{Graph, Node, Value};
use crate::op::{Op, ResizeKind, Sampling};
use crate::tensor::{Dim, Permutation};

/// `(x, axis)`, if `value` has each cell of `x` along `axis` a fixed number of times in a row.
fn as_repeat(g: &Graph, value: Value) -> Option<(Value, usize)> {
    match g.def(value)? {
        (&Op::Take { axis, batch_axes: 0 }, &[x, indices]) if g.rank(indices) == 1 => {
            let times = g.shape(value)[axis].exact_div(&g.shape(x)[axis])?.fixed()?;
            let indices = g.known_ints(indices)?;
            (times > 1 && indices.iter().zip(0..).all(|(&index, at)| index == at / times))
                .then_some((x, axis))
        }
        _ => None,
    }
}

pub fn nearest_resize(g: &Graph, node: &Node) -> Option<Value> {
    let y = node.output();
    (g.rank(y) == 4 && g.dtype(y).is_float()).then_some(())?;
    let (once, second) = as_repeat(g, y)?;
    let (x, first) = as_repeat(g, once).filter(|_| g.uses(once) == 1)?;
    let order = match (first.min(second), first.max(second)) {
        (1, 2) => Permutation::identity(4),
        (2, 3) => Permutation::moving(4, 1, 3),
        _ => return None,
    };
    let size: [Dim; 2] = [1, 2].map(|axis| g.shape(y)[order[axis]].clone());
    // Half-pixel centres are far from the cells' borders, so the kernel's rounding cannot matter.
    let resize = Op::Resize { kind: ResizeKind::Nearest, sampling: Sampling::HalfPixel, size };
    g.transpose(g.op(resize, &[g.transpose(x, &order).ok()?]).ok()?, &order.inverse()).ok()
}
