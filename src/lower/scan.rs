//! Running reductions with any associative function, in a logarithmic number of steps.

use super::axes::{counting, each, each_pair, index};
use super::region::{Combine, repeating};
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::Reduction;
use crate::tensor::DType;

pub(super) fn has_kernel(reduction: Reduction, dtype: DType) -> bool {
    reduction == Reduction::Sum && !matches!(dtype, DType::Bool | DType::C64)
}

pub(super) fn lower(
    g: &Graph,
    reduction: Reduction,
    mut x: Value,
    axis: usize,
    reverse: bool,
    exclusive: bool,
) -> Result<Value> {
    if exclusive {
        let shift = if reverse { -1 } else { 1 };
        x = g.pad_axis(x, g.constant(reduction.identity(g.dtype(x))), axis, shift, -shift)?;
    }
    Ok(running(g, &[x], axis, reverse, &repeating(g, reduction))?[0])
}

/// Each cell joined with all before it along `axis`, or all after it. Each step doubles the number of
/// cells that a result covers.
pub(super) fn running(
    g: &Graph,
    operands: &[Value],
    axis: usize,
    reverse: bool,
    combine: &impl Combine,
) -> Result<Vec<Value>> {
    let Some(length) = g.shape(operands[0])[axis].size() else {
        return running_in_loop(g, operands, axis, reverse, combine);
    };
    let mut partial = operands.to_vec();
    for reach in (0..length.next_power_of_two().ilog2()).map(|step| 1 << step) {
        let part =
            |start: usize, size: usize| each(&partial, |x| g.slice_axis(x, axis, start, size));
        let joined = combine(&part(0, length - reach)?, &part(reach, length - reach)?)?;
        let (first, second) = if reverse {
            (joined, part(length - reach, reach)?)
        } else {
            (part(0, reach)?, joined)
        };
        partial = each_pair(&first, &second, |a, b| g.concat(&[a, b], axis))?;
    }
    Ok(partial)
}

fn running_in_loop(
    g: &Graph,
    operands: &[Value],
    axis: usize,
    reverse: bool,
    combine: &impl Combine,
) -> Result<Vec<Value>> {
    let length = &g.shape(operands[0])[axis];
    let cells = counting(g, length)?;
    let step = |state: &[Value]| {
        let (reach, partial) = (state[0], &state[1..]);
        let wanted = if reverse { g.add(cells, reach)? } else { g.sub(cells, reach)? };
        let nearest = g.clamp(wanted, 0, index(g, length - 1))?;
        let exists = g.place_axes(g.eq(wanted, nearest)?, &[axis], g.rank(operands[0]))?;
        let others = each(partial, |x| g.take(x, nearest, axis))?;
        let joined = if reverse { combine(partial, &others)? } else { combine(&others, partial)? };
        let next = each_pair(&joined, partial, |joined, own| g.select(exists, joined, own))?;
        Ok([vec![g.mul(reach, 2)?], next].concat())
    };
    let initial = [&[index(g, 1)], operands].concat();
    Ok(g.while_loop(&initial, |state| g.lt(state[0], index(g, length)), step)?[1..].to_vec())
}
