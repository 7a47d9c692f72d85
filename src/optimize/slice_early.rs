//! Moves a slice ahead of the work whose results it discards: when only the last token is wanted, or
//! when a strided 1x1 convolution skips three cells in four.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::error::Result;
use crate::graph::{Graph, Node, Value, Values};
use crate::op::{Op, Padding, Span, Window};
use crate::tensor::{Dim, reshape_groups};

/// The only cells of a value that are ever read: for each axis, a fixed span or all of it.
type Part = Vec<Option<Span>>;

pub fn slice_early(graph: &mut Graph) -> Result<()> {
    let parts = needed_parts(graph);
    if parts.is_empty() {
        return Ok(());
    }
    graph.rebuild_with(|g, old, node, inputs| {
        let part = node.outputs.first().and_then(|y| parts.get(y));
        if part.is_none() && !node.inputs.iter().any(|x| parts.contains_key(x)) {
            return Ok(None);
        }
        let Some(wanted) = operand_parts(old, node, part) else { return Ok(None) };
        let narrowed = |(was, &is, part): (&Value, &Value, &Part)| {
            let span =
                |(span, size): (&Option<Span>, &Dim)| span.clone().unwrap_or(Span::whole(size));
            let spans = part.iter().zip(g.shape(is)).map(span);
            if parts.contains_key(was) { Ok(is) } else { g.slice(is, spans.collect()) }
        };
        let inputs = itertools::izip!(&node.inputs, inputs, &wanted).map(narrowed);
        let inputs = inputs.collect::<Result<Values>>()?;
        Ok(Some(smallvec![on_parts(g, old, node, part, &inputs)?]))
    })
}

/// The values of which all users need the same part, and whose producers can compute just that.
fn needed_parts(g: &Graph) -> FxHashMap<Value, Part> {
    // The part that users have asked for so far, and how many have.
    let mut requests = FxHashMap::<Value, (Part, usize)>::default();
    let (mut parts, mut saves_a_product) = (FxHashMap::default(), false);
    for node in g.nodes(g.body()).rev() {
        let &[y] = &node.outputs[..] else { continue };
        let agreed = requests.remove(&y).filter(|(_, users)| *users == g.uses(y));
        let narrowed =
            agreed.and_then(|(part, _)| Some((operand_parts(g, node, Some(&part))?, part)));
        let wanted = match narrowed {
            Some((wanted, part)) => {
                saves_a_product |=
                    matches!(node.op, Op::FullyConnected | Op::BatchMatMul { .. } | Op::Conv2d(_));
                parts.insert(y, part);
                wanted
            }
            None => operand_parts(g, node, None).unwrap_or_default(),
        };
        for (&x, part) in
            node.inputs.iter().zip(wanted).filter(|(_, part)| part.iter().any(Option::is_some))
        {
            let request = requests.entry(x).or_insert_with(|| (part.clone(), 0));
            request.1 += usize::from(request.0 == part);
        }
    }
    // Otherwise more slices would buy little.
    if saves_a_product { parts } else { FxHashMap::default() }
}

/// What a node needs of each operand, for `part` of its result or for all of it.
fn operand_parts(g: &Graph, node: &Node, part: Option<&Part>) -> Option<Vec<Part>> {
    let (&x, y) = (node.inputs.first()?, node.output());
    let fixed = |span: Span, size: &Dim| match span.is_whole(size) {
        true => Some(None),
        false => [&span.start, &span.size, size]
            .iter()
            .all(|n| n.fixed().is_some())
            .then_some(Some(span)),
    };
    let first = match (&node.op, part) {
        (Op::Slice(spans), None) => spans
            .iter()
            .zip(g.shape(x))
            .map(|(span, size)| fixed(span.clone(), size))
            .collect::<Option<_>>()?,
        (Op::Conv2d(window), None) if is_pointwise(g, node) => {
            let mut read = vec![None; 4];
            for (axis, stride) in [1, 2].into_iter().zip(window.stride) {
                read[axis] = fixed(Span::until(0, &g.shape(x)[axis], stride), &g.shape(x)[axis])?;
            }
            read
        }
        (_, None) => return None,
        (op, Some(part)) if op.is_elementwise() => {
            let along = |(span, own, full): (&Option<Span>, &Dim, &Dim)| match span {
                Some(_) if own != full => (*own == 1).then_some(None),
                _ => Some(span.clone()),
            };
            let of =
                |&x: &Value| itertools::izip!(part, g.shape(x), g.shape(y)).map(along).collect();
            return node.inputs.iter().map(of).collect();
        }
        (Op::Reduce { axes, .. }, Some(part)) if axes.iter().all(|&axis| part[axis].is_none()) => {
            part.clone()
        }
        (Op::Softmax { axis }, Some(part)) if part[*axis].is_none() => part.clone(),
        (Op::Transpose(order), Some(part)) => order.inverse().apply(part),
        (Op::Reshape(shape), Some(part)) => {
            // A symbolic size here would need the symbols of the copy.
            (shape.iter().filter(|size| size.fixed().is_none()).count() < 2).then_some(())?;
            let mut read = vec![None; g.rank(x)];
            for (old, new) in reshape_groups(g.shape(x), shape) {
                if part[new.clone()].iter().any(Option::is_some) {
                    (old.len() == 1 && new.len() == 1).then_some(())?;
                    read[old.start] = part[new.start].clone();
                }
            }
            read
        }
        (Op::FullyConnected, Some(part)) if part.last()?.is_none() => part.clone(),
        (&Op::BatchMatMul { transpose_a: false, .. }, Some(part)) => {
            (part.iter().positions(Option::is_some).eq([part.len() - 2])).then(|| part.clone())?
        }
        (Op::Conv2d(window), Some(part)) if window.stride == [1, 1] && part[3].is_none() => {
            let starts_at_the_edge = |span: &Span| span.start == 0 && window.dilation == [1, 1];
            match is_pointwise(g, node) {
                true => part.clone(),
                false => (part[0].is_none()
                    && part.iter().flatten().all(starts_at_the_edge)
                    && g.ty(x).is_static())
                .then(|| vec![None; 4])?,
            }
        }
        _ => return None,
    };
    Some(
        std::iter::once(first)
            .chain(node.inputs[1..].iter().map(|&x| vec![None; g.rank(x)]))
            .collect(),
    )
}

fn is_pointwise(g: &Graph, convolution: &Node) -> bool {
    g.shape(convolution.inputs[1])[1..3] == [Dim::ONE, Dim::ONE]
}

/// Builds a node on operands that are cut down to its `operand_parts`.
fn on_parts(
    g: &Graph,
    old: &Graph,
    node: &Node,
    part: Option<&Part>,
    inputs: &[Value],
) -> Result<Value> {
    match (&node.op, part) {
        (Op::Slice(_), _) => Ok(inputs[0]),
        (Op::Conv2d(_), _) if is_pointwise(old, node) => {
            g.op(Op::Conv2d(Window::dense(Padding::Valid)), inputs)
        }
        (Op::Conv2d(window), Some(part)) => {
            let (image, taps) = (g.shape(inputs[0]), g.shape(inputs[1]));
            let mut amounts = vec![(Dim::ZERO, Dim::ZERO); 4];
            let mut strided = Window::dense(Padding::Valid);
            for (axis, along) in [1, 2].into_iter().zip(window.axes(&image[1..3], &taps[1..3])) {
                let span =
                    part[axis].clone().unwrap_or(Span::whole(&old.shape(node.output())[axis]));
                amounts[axis] =
                    (along.low.clone(), span.end() - 1 + along.extent() - along.low - &image[axis]);
                // Cells past the last window do no harm, and cropping them would be a copy.
                if (&amounts[axis].1 + span.stride).is_at_least(1) {
                    amounts[axis].1 = amounts[axis].1.larger(0);
                }
                (strided.stride[axis - 1], strided.dilation[axis - 1]) =
                    (span.stride, along.dilation);
            }
            let padded = g.pad(inputs[0], g.scalar(g.dtype(inputs[0]), 0.0), &amounts)?;
            g.op(Op::Conv2d(strided), &[padded, inputs[1], inputs[2]])
        }
        (Op::Reshape(shape), Some(part)) => {
            let size = |(span, size): (&Option<Span>, &Dim)| {
                span.as_ref().map_or(size, |span| &span.size).clone()
            };
            let mut sizes = part.iter().zip(shape).map(size).collect_vec();
            let known: Dim = sizes.iter().filter_map(Dim::fixed).product();
            if let Some(symbolic) = sizes.iter_mut().find(|size| size.fixed().is_none()) {
                *symbolic = g.ty(inputs[0]).elements().floor_div(known);
            }
            g.reshape(inputs[0], sizes)
        }
        (op, _) => g.op(op.clone(), inputs),
    }
}
