//! `Sort` as `TopK` on integer keys, or as a sorting network for a comparator that has no keys.

use itertools::Itertools;

use super::axes::{counting, each, each_pair, index};
use super::region::apply;
use super::sort_keys::{Key, keys};
use crate::error::Result;
use crate::graph::{Block, Graph, Node, Value};
use crate::op::{Binary, Op};
use crate::tensor::DType;

pub(super) fn lower(g: &Graph, node: &Node, axis: usize) -> Result<Vec<Value>> {
    let (comparator, last) = (&node.regions[0], g.rank(node.output()) - 1);
    if g.shape(node.output())[axis] == 1 {
        return Ok(node.inputs.to_vec());
    }
    let operands = each(&node.inputs, |x| g.move_axis(x, axis, last))?;
    let order = match keys(g, comparator) {
        Some(keys) => order_by_keys(g, comparator, &keys, &operands)?,
        None => order_by_network(g, comparator, &operands)?,
    };
    each(&operands, |x| g.move_axis(reordered(g, x, order)?, last, axis))
}

/// The cells of `x` at `order` along the last axis.
fn reordered(g: &Graph, x: Value, order: Value) -> Result<Value> {
    let axis = g.rank(x) - 1;
    if g.counts_along(x, axis) {
        return g.convert(order, g.dtype(x));
    }
    g.op(Op::Take { axis, batch_axes: axis }, &[x, order])
}

/// Stable sorts by each key, the least significant first.
fn order_by_keys(g: &Graph, comparator: &Block, keys: &[Key], operands: &[Value]) -> Result<Value> {
    let (shape, last) = (g.shape(operands[0]), g.rank(operands[0]) - 1);
    let only_keys =
        Block { results: keys.iter().map(|key| key.value).collect(), ..comparator.clone() };
    let values = apply(g, &only_keys, &operands.iter().flat_map(|&x| [x, x]).collect_vec())?;
    let mut order = None;
    for (key, &value) in keys.iter().zip(&values).rev() {
        let mut ranks = as_signed(g, value, key.total_order)?;
        if !key.descending {
            ranks = g.sub(-1, ranks)?;
        }
        let so_far = order.map_or(Ok(ranks), |order| reordered(g, ranks, order))?;
        let step = g.push(Op::TopK(shape[last].clone()), &[so_far], Vec::new())?[1];
        order = Some(order.map_or(Ok(step), |order| reordered(g, order, step))?);
    }
    order.map_or_else(|| g.iota(DType::I32, shape, last), Ok)
}

/// Signed integers in the same order as `x`. Unlike floats, they give `TopK` no NaN to trip over.
fn as_signed(g: &Graph, x: Value, total_order: bool) -> Result<Value> {
    let least = i64::from(i32::MIN);
    match g.dtype(x) {
        DType::I64 => Ok(x),
        DType::U64 => g.add(g.convert(x, DType::I64)?, i64::MIN),
        DType::U32 => g.add(g.convert(x, DType::I32)?, least),
        dtype if dtype.int_range().is_some() => g.convert(x, DType::I32),
        _ => {
            let bits = g.bitcast(g.convert(x, DType::F32)?, DType::I32)?;
            // Minus the magnitude, and one less to put -0 before +0.
            let mirrored = g.sub(g.sub(least, bits)?, i64::from(total_order))?;
            g.select(g.lt(bits, 0)?, mirrored, bits)
        }
    }
}

/// A bitonic network whose every exchange puts the lesser cell first, so that a partner past the end
/// can be left out. Sorted blocks double in size; within a merge, the distance halves.
fn order_by_network(g: &Graph, comparator: &Block, operands: &[Value]) -> Result<Value> {
    let (shape, last) = (g.shape(operands[0]), g.rank(operands[0]) - 1);
    let (cells, length) = (counting(g, &shape[last])?, index(g, &shape[last]));
    let exchange = |state: &[Value]| {
        let (half_block, distance, order) = (state[0], state[1], state[2]);
        let mirrors = g.eq(distance, half_block)?;
        let mask = g.select(mirrors, g.sub(g.mul(distance, 2)?, 1)?, distance)?;
        let wanted = g.xor(cells, mask)?;
        let partners = g.select(g.lt(wanted, length)?, wanted, cells)?;
        let their_order = g.take(order, partners, last)?;
        let ours = each(operands, |x| reordered(g, x, order))?;
        let theirs = each(&ours, |x| g.take(x, partners, last))?;
        let precedes = |a: &[Value], b: &[Value]| {
            apply(g, comparator, &a.iter().interleave(b).copied().collect_vec()).map(|all| all[0])
        };
        let (before, after) = (precedes(&ours, &theirs)?, precedes(&theirs, &ours)?);
        let goes_first = g.select(g.eq(before, after)?, g.lt(order, their_order)?, before)?;
        let stays = g.eq(goes_first, g.lt(cells, partners)?)?;

        let (is_merged, doubled) = (g.eq(distance, 1)?, g.mul(half_block, 2)?);
        let within_merge = [half_block, g.binary(Binary::FloorDiv, distance, 2)?];
        let mut next = each_pair(&[doubled; 2], &within_merge, |a, b| g.select(is_merged, a, b))?;
        next.push(g.select(stays, order, their_order)?);
        Ok(next)
    };
    let initial = [index(g, 1), index(g, 1), g.iota(DType::I32, shape, last)?];
    Ok(g.while_loop(&initial, |state| g.lt(state[0], length), exchange)?[2])
}
