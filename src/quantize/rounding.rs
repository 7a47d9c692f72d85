//! Scales and integers for one row of weights: all that one output channel, or one embedding, is made of.

use half::{bf16, f16};
use itertools::izip;

/// Adding this to a smaller float rounds it to a whole number, in a way that is vectorised everywhere.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Sums are kept in this many lanes, for the same reason.
const LANES: usize = 8;

/// The least and greatest stored value.
pub type Limits = (f32, f32);

pub fn nearest(steps: f32, (low, high): Limits) -> f32 {
    let held = if steps < low { low } else { steps };
    let held = if held > high { high } else { held };
    held + ROUNDER - ROUNDER
}

/// The squared error of rounding, each element's times its importance.
fn error(group: &[f32], importance: &[f32], scale: f32, limits: Limits) -> f32 {
    let inverse = 1.0 / scale;
    let term = |real: f32, weight: f32| {
        let off = real * inverse - nearest(real * inverse, limits);
        off * off * weight
    };
    let ((reals, last_reals), (weights, last_weights)) =
        (group.as_chunks::<LANES>(), importance.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (reals, weights) in reals.iter().zip(weights) {
        for (sum, &real, &weight) in izip!(&mut sums, reals, weights) {
            *sum += term(real, weight);
        }
    }
    let rest = last_reals.iter().zip(last_weights).map(|(&real, &weight)| term(real, weight));
    rest.chain(sums).sum::<f32>() * scale * scale
}

/// Among multiples of the finest scale that clips nothing, the one with the least error, and that error.
pub fn best_scale(
    group: &[f32],
    importance: &[f32],
    limits: Limits,
    factors: &[f32],
    storable: impl Fn(f32) -> f32,
) -> (f32, f32) {
    let widen = |(low, high): (f32, f32), &real: &f32| {
        (if real < low { real } else { low }, if real > high { real } else { high })
    };
    let (low, high) = group.iter().fold((0.0, 0.0), widen);
    let whole = (low / limits.0).max(high / limits.1);
    let scales = factors.iter().map(|factor| storable(whole * factor));
    let scored = scales.map(|scale| (scale, error(group, importance, scale, limits)));
    scored.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((1.0, 0.0))
}

/// Block scales are stored as float16, and XNNPACK computes with them as bfloat16.
pub fn as_block_scale(scale: f32) -> f32 {
    f16::from_f32(bf16::from_f32(scale).to_f32()).max(f16::MIN_POSITIVE_SUBNORMAL).to_f32()
}

/// Rounds a row that is laid out as `[taps, channels]`.
///
/// Neighbouring pixels are alike, and most inputs have a mean, so errors that add up to nothing over a
/// channel's taps, and over the row, mostly cancel in the layer's result. Weights that lie nearly half way
/// are rounded the other way until they do.
pub fn round_balanced(row: &[f32], scale: f32, channels: usize, limits: Limits, stored: &mut [i8]) {
    let inverse = 1.0 / scale;
    let mut errors: Vec<f32> = row.iter().map(|real| real * inverse).collect();
    for (error, stored) in errors.iter_mut().zip(stored.iter_mut()) {
        let whole = nearest(*error, limits);
        (*stored, *error) = (whole as i8, *error - whole);
    }
    let mut candidates = Vec::new();
    let mut balance = |first: usize, stride: usize, least: f32| {
        let members = || (first..errors.len()).step_by(stride);
        let excess = members().map(|at| errors[at]).sum::<f32>().round();
        let direction = excess.signum();
        let can_move = |&at: &usize| {
            errors[at] * direction > least
                && (limits.0..=limits.1).contains(&(f32::from(stored[at]) + direction))
        };
        candidates.clear();
        candidates.extend(members().filter(can_move));
        let count = (excess.abs() as usize).min(candidates.len());
        if count < candidates.len() {
            candidates.select_nth_unstable_by(count, |&a, &b| {
                errors[b].abs().total_cmp(&errors[a].abs()).then(a.cmp(&b))
            });
        }
        for &at in &candidates[..count] {
            stored[at] += direction as i8;
            errors[at] -= direction;
        }
    };
    if channels < row.len() {
        (0..channels).for_each(|channel| balance(channel, channels, 0.0));
    }
    if channels > 1 {
        balance(0, 1, 0.4);
    }
}

pub fn round_nearest(group: &[f32], scale: f32, limits: Limits, stored: &mut [i8]) {
    let inverse = 1.0 / scale;
    group
        .iter()
        .zip(stored)
        .for_each(|(real, stored)| *stored = nearest(real * inverse, limits) as i8);
}
