//! Bilinear resizing as JAX spells it: a product with a matrix of weights along each of two axes.

use crate::graph::{Graph, Node, Value};
use crate::op::{Op, ResizeKind, Sampling};
use crate::tensor::{DType, Permutation};

/// A value that is `x` resized along `axis`, then transposed by `order`.
struct Stretch {
    x: Value,
    axis: usize,
    order: Permutation,
}

fn as_stretch(g: &Graph, value: Value) -> Option<Stretch> {
    let (Op::Dot(axes), &[a, b]) = g.def(value).filter(|_| g.rank(value) == 4)? else {
        return None;
    };
    let (&[pair], []) = (&axes.contracted[..], &axes.batch[..]) else { return None };
    let ((x, axis), (matrix, along), place) = match g.as_constant(a) {
        Some(_) => ((b, pair.1), (a, pair.0), 0),
        None => ((a, pair.0), (b, pair.1), 3),
    };
    g.as_constant(matrix)
        .filter(|matrix| matrix.dtype() == DType::F32 && matrix.shape().len() == 2)?;
    let rows = g.move_axis(matrix, along, 1).ok()?;
    let &[outputs, inputs] = g.as_constant(rows)?.shape() else { return None };
    (outputs > inputs && outputs <= 1024 && matches!(g.as_constant(matrix)?.len(), 1..=0x4_0000))
        .then_some(())?;
    let weight = |cell: usize| {
        let centre = ((cell / inputs) as f64 + 0.5) * inputs as f64 / outputs as f64 - 0.5;
        (1.0 - (centre.clamp(0.0, (inputs - 1) as f64) - (cell % inputs) as f64).abs()).max(0.0)
    };
    // The source rounds each centre to a float, as the kernel does.
    let slack = 2.0 * DType::F32.epsilon() * inputs as f64;
    let is_bilinear = (g.known(rows)?.to_f64s().iter().zip(0..))
        .all(|(found, cell)| (found - weight(cell)).abs() <= slack);
    is_bilinear.then(|| Stretch { x, axis, order: Permutation::moving(4, axis, place) })
}

pub fn bilinear_resize(g: &Graph, node: &Node) -> Option<Value> {
    let is_product = |&x: &Value| matches!(g.sole_def(x), Some((Op::Dot(_), _)));
    (matches!(node.op, Op::Dot(_)) && node.inputs.iter().any(is_product)).then_some(())?;
    let second = as_stretch(g, node.output())?;
    let first = as_stretch(g, second.x)?;
    let to_result = first.order.then(&second.order);
    let axes = [first.axis, first.order[second.axis]];
    let to_image = match (axes[0].min(axes[1]), axes[0].max(axes[1])) {
        (1, 2) => Permutation::identity(4),
        (2, 3) => Permutation::moving(4, 1, 3),
        _ => return None,
    };
    let from_image = to_image.inverse().then(&to_result);
    let size = [1, 2].map(|axis| g.shape(node.output())[from_image.inverse()[axis]].clone());
    let resize = Op::Resize { kind: ResizeKind::Bilinear, sampling: Sampling::HalfPixel, size };
    g.transpose(g.op(resize, &[g.transpose(first.x, &to_image).ok()?]).ok()?, &from_image).ok()
}
