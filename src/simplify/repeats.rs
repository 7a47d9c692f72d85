//! Matrix products over a repeated operand, as in grouped-query attention, without making the repeats.

use itertools::Itertools;

use crate::graph::{Graph, Node, Value};
use crate::op::{DotAxes, Op};
use crate::tensor::{Dim, reshape_groups};

/// A value seen as a broadcast whose axes are merged.
struct Repeat<'g> {
    source: Value,
    full: &'g [Dim],
    /// For each of the value's axes, those of the broadcast that it merges.
    parts: Vec<Vec<usize>>,
}

impl<'g> Repeat<'g> {
    fn of(g: &'g Graph, value: Value) -> Option<Self> {
        let broadcast = match g.def(value)? {
            (Op::Reshape(_), &[x]) => x,
            _ => value,
        };
        let (Op::Broadcast(full), &[source]) = g.def(broadcast)? else { return None };
        g.shape(source).iter().zip(full).all(|(from, to)| from == to || *from == 1).then_some(())?;
        let mut parts = Vec::new();
        for (merged, axis) in reshape_groups(full, g.shape(value)) {
            match axis.len() {
                0 => {}
                1 => parts.push(merged.filter(|&part| full[part] != 1).collect()),
                _ => return None,
            }
        }
        Some(Self { source, full, parts })
    }

    /// The broadcast made again from these of its axes, in this order, and merged into `shape`.
    fn build(&self, g: &Graph, axes: &[usize], shape: &[Dim]) -> Option<Value> {
        let dropped = (0..self.full.len()).filter(|axis| !axes.contains(axis));
        let source =
            g.transpose(self.source, &axes.iter().copied().chain(dropped).collect_vec()).ok()?;
        let source = g.reshape(source, &g.shape(source)[..axes.len()]).ok()?;
        let full = axes.iter().map(|&axis| self.full[axis].clone()).collect_vec();
        g.reshape(g.broadcast_to(source, &full).ok()?, shape).ok()
    }
}

/// `(x, times)`, if `value` has each cell of `x` along each axis that many times in a row.
pub fn as_repeated_cells(g: &Graph, value: Value) -> Option<(Value, Vec<Dim>)> {
    let repeat = Repeat::of(g, value)?;
    let small = g.shape(repeat.source);
    let (mut sizes, mut times) = (Vec::new(), Vec::new());
    for parts in &repeat.parts {
        let is_grown = |&axis: &usize| small[axis] == 1;
        parts.iter().map(is_grown).is_sorted().then_some(())?;
        sizes.push(parts.iter().map(|&axis| &small[axis]).product::<Dim>());
        times.push(
            parts.iter().filter(|axis| is_grown(axis)).map(|&axis| &repeat.full[axis]).product(),
        );
    }
    Some((g.reshape(repeat.source, sizes).ok()?, times))
}

/// Transposes the operand of a repeat instead of its result.
pub fn sink_repeat(g: &Graph, node: &Node) -> Option<Value> {
    let Op::Transpose(order) = &node.op else { return None };
    let repeat = Repeat::of(g, node.inputs[0]).filter(|_| g.uses(node.inputs[0]) == 1)?;
    repeat.build(g, &order.apply(&repeat.parts).concat(), g.shape(node.output()))
}

/// Where one operand repeats along a batch axis, the repeats become more rows of the other.
pub fn unrepeated_product(g: &Graph, node: &Node) -> Option<Value> {
    let Op::Dot(axes) = &node.op else { return None };
    [1, 0].into_iter().find_map(|side| {
        let (repeated, other) = (node.inputs[side], node.inputs[1 - side]);
        let repeat = Repeat::of(g, repeated)?;
        // From here on the other operand is the first.
        let oriented = |pairs: &[(usize, usize)]| {
            pairs.iter().map(|&(a, b)| if side == 1 { (a, b) } else { (b, a) }).collect_vec()
        };
        let (batch, contracted) = (oriented(&axes.batch), oriented(&axes.contracted));
        let (slot, part) = batch.iter().enumerate().find_map(|(slot, pair)| {
            let part = *repeat.parts[pair.1].last()?;
            (g.shape(repeat.source)[part] == 1).then_some((slot, part))
        })?;
        let ((split, merged), times) = (batch[slot], &repeat.full[part]);
        let mut shape = g.shape(repeated).to_vec();
        shape[merged] = shape[merged].exact_div(times)?;
        let kept = repeat.parts.concat().into_iter().filter(|&axis| axis != part).collect_vec();
        let once = repeat.build(g, &kept, &shape)?;
        let rows =
            g.regroup(other, split..split + 1, &[shape[merged].clone(), times.clone()]).ok()?;
        let shifted = |pairs: &[(usize, usize)]| {
            pairs.iter().map(|&(a, b)| (a + usize::from(a > split), b)).collect_vec()
        };
        let axes = DotAxes { batch: shifted(&batch), contracted: shifted(&contracted) };
        let [_, free, _] = axes.of_operand(0, g.rank(rows));
        let product = g.op(Op::Dot(axes), &[rows, once]).ok()?;

        let position = batch.len() + free.iter().position(|&axis| axis == split + 1)?;
        let mut order = (0..batch.len()).collect_vec();
        order.insert(slot + 1, position);
        let ours =
            (batch.len()..batch.len() + free.len()).filter(|&axis| axis != position).collect_vec();
        let theirs = (batch.len() + free.len()..g.rank(product)).collect_vec();
        order.extend(if side == 1 { [ours, theirs] } else { [theirs, ours] }.concat());
        g.reshape(g.transpose(product, &order).ok()?, g.shape(node.output())).ok()
    })
}
