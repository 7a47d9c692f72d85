//! Norms, and the per-channel arithmetic around them, in the shapes that XNNPACK does fastest.

use itertools::Itertools;

use crate::graph::{Graph, Node, Value, Values};
use crate::op::{Binary, Op};
use crate::simplify::reshapes::Refinement;
use crate::tensor::{DType, Dim, Shape};

/// Runs shorter than this leave most of a vector kernel idle.
const SHORT_RUN: usize = 64;

/// A group norm's statistics reduce the pixels and a few neighbouring channels. Pixels go first, on
/// whole rows of channels, and what is left is tiny.
pub fn split_reduction(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Reduce { reduction, axes }, &[x]) = (&node.op, &node.inputs[..]) else { return None };
    let shape = g.shape(x);
    let kept = (0..shape.len()).rfind(|axis| !axes.contains(axis) && shape[*axis] != 1)?;
    let (outer, inner) = axes.split_at(axes.partition_point(|&axis| axis < kept));
    let count = |axes: &[usize]| axes.iter().map(|&axis| &shape[axis]).product::<Dim>().size();
    let is_worthwhile =
        (2..SHORT_RUN).contains(&count(inner)?) && count(outer).is_none_or(|n| n >= SHORT_RUN);
    let rows =
        (is_worthwhile && g.dtype(x).is_float()).then(|| g.reduce(*reduction, x, outer).ok())??;
    g.reduce(*reduction, rows, inner).ok()
}

/// A group norm reshapes its image into groups, and no other layout can pass through that. So its work
/// is done on the image as it is, and only the statistics are regrouped.
pub fn norm_in_place(g: &Graph, node: &Node) -> Option<Value> {
    let y = node.output();
    let image_of = |&x: &Value| match g.def(x)? {
        (Op::Reshape(_), &[image]) if g.rank(image) == 4 && g.dtype(image).is_float() => {
            Some((x, image))
        }
        _ => None,
    };
    (node.op.is_elementwise() || matches!(node.op, Op::Reduce { .. })).then_some(())?;
    let (grouped, image) = node.inputs.iter().find_map(image_of)?;
    let Refinement { sizes, parts: [of_image, of_groups] } =
        Refinement::of(g.shape(image), g.shape(grouped))?;
    // Statistics have the groups' rank. In fine axes they must be the same for all pixels.
    let in_fine_axes = |small: &[Dim]| {
        let mut fine = sizes.clone();
        for (size, whole, parts) in itertools::izip!(small, g.shape(grouped), &of_groups) {
            if size != whole {
                (*size == 1).then(|| fine[parts.clone()].fill(Dim::ONE))?;
            }
        }
        let (channels, pixels) = fine.split_at(of_image[2].start);
        let splits_channels = channels[of_image[1].clone()].iter().any(|size| *size == 1);
        (splits_channels && !pixels.is_empty() && pixels.iter().all(|size| *size == 1))
            .then_some(fine)
    };
    let per_channel: Shape =
        [&sizes[..of_image[2].start], &vec![Dim::ONE; sizes.len() - of_image[2].start]].concat();
    let result = match &node.op {
        &Op::Reduce { reduction, .. } => {
            let fine = in_fine_axes(g.shape(y))?;
            let channels =
                g.reshape(g.reduce(reduction, image, &[2, 3]).ok()?, &per_channel).ok()?;
            g.reduce(
                reduction,
                channels,
                &(0..fine.len()).filter(|&axis| fine[axis] == 1).collect_vec(),
            )
        }
        op => {
            let operand = |&x: &Value| match x == grouped || g.rank(x) == 0 {
                true => Some(if x == grouped { image } else { x }),
                false => {
                    let spread =
                        g.broadcast_to(g.reshape(x, in_fine_axes(g.shape(x))?).ok()?, &per_channel);
                    g.reshape(spread.ok()?, [&g.shape(image)[..2], &[Dim::ONE, Dim::ONE]].concat())
                        .ok()
                }
            };
            g.op(op.clone(), &node.inputs.iter().map(operand).collect::<Option<Values>>()?)
        }
    };
    g.reshape(result.ok()?, g.shape(y)).ok()
}

/// `(x - mean) * scale + shift` goes over `x` twice in place of three times, where the rest is small.
pub fn norm_in_two_steps(g: &Graph, node: &Node) -> Option<Value> {
    g.find_in_binary(node.output(), Binary::Add, |product, shift| {
        g.sole_def(product).filter(|_| g.dtype(product) == DType::F32)?;
        g.find_in_binary(product, Binary::Mul, |centred, scale| {
            let (Op::Binary(Binary::Sub), &[x, mean]) = g.sole_def(centred)? else { return None };
            let offset = g.sub(shift, g.mul(mean, scale).ok()?).ok()?;
            let count = |value: Value| g.ty(value).elements().size();
            (count(offset)?.saturating_mul(SHORT_RUN) <= count(x)?)
                .then(|| g.add(g.mul(x, scale).ok()?, offset).ok())?
        })
    })
}

/// A constant for each of an image's few colours is repeated along a row, which then is one long run.
pub fn lengthen_constant(g: &Graph, node: &Node) -> Option<Value> {
    let (Op::Binary(_), &[x, colours]) = (&node.op, &node.inputs[..]) else { return None };
    let (x, colours) = if g.as_constant(x).is_some() { (colours, x) } else { (x, colours) };
    let &[1, 1, 1, count @ 2..=4] = g.as_constant(colours)?.shape() else { return None };
    let width = g.shape(x).get(2)?.size().filter(|width| (SHORT_RUN..=4096).contains(width))?;
    let row = g.known(g.broadcast_to(colours, &[1, 1, width, count].map(Dim::from)).ok()?)?;
    let inputs =
        node.inputs.iter().map(|&input| if input == x { x } else { g.constant(row.clone()) });
    g.op(node.op.clone(), &inputs.collect::<Values>()).ok()
}
