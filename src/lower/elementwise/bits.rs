//! Bit operations, from the two that every runtime has: 32-bit XOR and the arithmetic right shift.

use super::signed;
use crate::error::Result;
use crate::graph::range::{Interval, Ranges};
use crate::graph::{Graph, Value};
use crate::op::{Binary, Op, Reduction, Unary};
use crate::tensor::DType::{self, I32, I64};

pub(super) fn expand(
    g: &Graph,
    op: &Op,
    inputs: &[Value],
    ranges: &mut Ranges,
) -> Option<Result<Value>> {
    let dtype = g.dtype(inputs[0]);
    let result = match (op, inputs) {
        (Op::Unary(Unary::Not), &[x]) => g.sub(-1, x),
        (Op::Unary(Unary::Popcount), &[x]) => popcount(g, x),
        (Op::Unary(Unary::LeadingZeros), &[x]) => leading_zeros(g, x),
        (Op::Binary(Binary::And), &[a, b]) => and(g, a, b, ranges),
        (Op::Binary(Binary::Or), &[a, b]) => or(g, a, b, ranges),
        (Op::Binary(Binary::Xor), &[a, b]) => on_halves(g, Binary::Xor, a, b),
        (Op::Binary(Binary::ShiftLeft), &[x, count]) => {
            by_count(g, count, dtype, |n| 1 << n).and_then(|factor| g.mul(x, factor))
        }
        (Op::Binary(Binary::ShiftRightArithmetic), &[x, count]) => shift_in_sign(g, x, count),
        (Op::Binary(Binary::ShiftRightLogical), &[x, count]) => shift_in_zeros(g, x, count),
        _ => return None,
    };
    Some(result.and_then(|result| g.convert(result, dtype)))
}

/// The lowest `bits` bits.
fn ones(bits: u32) -> u128 {
    (1 << bits) - 1
}

fn as_signed(g: &Graph, x: Value) -> Result<Value> {
    g.convert(x, signed(g.dtype(x)))
}

/// A shift count as an `I32` of at most `most`; a negative one is huge.
fn limited(g: &Graph, count: Value, most: u32) -> Result<Value> {
    let count = g.convert(count, if g.dtype(count).bits() > 32 { I64 } else { I32 })?;
    let most = i64::from(most);
    g.convert(g.select(g.lt(count, 0)?, most, g.clamp(count, 0, most)?)?, I32)
}

/// Looks up `entry` of each shift count, which goes up to the type's width.
fn by_count(g: &Graph, count: Value, dtype: DType, entry: impl Fn(u32) -> u128) -> Result<Value> {
    let table: Vec<i64> = (0..=dtype.bits()).map(|n| entry(n) as i64).collect();
    g.take(g.int_vector(dtype, &table), limited(g, count, dtype.bits())?, 0)
}

fn shift_in_sign(g: &Graph, x: Value, count: Value) -> Result<Value> {
    let x = as_signed(g, x)?;
    if g.dtype(x) != I64 {
        return g.binary(Binary::ShiftRightArithmetic, g.convert(x, I32)?, limited(g, count, 31)?);
    }
    let divisor = by_count(g, count, I64, |n| 1 << n.min(62))?;
    let only_sign = g.eq(limited(g, count, 63)?, 63)?;
    g.select(only_sign, g.clamp(x, -1, 0)?, g.binary(Binary::FloorDiv, x, divisor)?)
}

fn shift_in_zeros(g: &Graph, x: Value, count: Value) -> Result<Value> {
    let dtype = g.dtype(x);
    let kept = by_count(g, count, dtype, |n| ones(dtype.bits()) >> n)?;
    g.and(g.binary(Binary::ShiftRightArithmetic, x, count)?, kept)
}

fn and(g: &Graph, a: Value, b: Value, ranges: &mut Ranges) -> Result<Value> {
    let width = g.dtype(a).bits();
    for (x, mask) in [(a, b), (b, a)] {
        let Some(mask) = ranges.of(g, mask).point() else { continue };
        let mask = mask as u128 & ones(width);
        let (start, end) = (mask.trailing_zeros(), 128 - mask.leading_zeros());
        if start < end && mask == ones(end) - ones(start) {
            return g.sub(low_bits(g, x, end)?, low_bits(g, x, start)?);
        }
    }
    let is_short = |range: Interval| range.is_within(Interval::new(-(1 << 29), 1 << 29));
    let are_short = is_short(ranges.of(g, a)) && is_short(ranges.of(g, b));
    if width == 64 && !are_short {
        return on_halves(g, Binary::And, a, b);
    }
    // a + b = (a ^ b) + 2 * (a & b)
    let (a, b) = (g.convert(a, I32)?, g.convert(b, I32)?);
    let halved = |x: Value| g.binary(Binary::ShiftRightArithmetic, x, 1);
    let differing = g.xor(a, b)?;
    if are_short {
        return halved(g.sub(g.add(a, b)?, differing)?);
    }
    let both_odd = low_bits(g, g.mul(a, b)?, 1)?;
    g.sub(g.add(g.add(halved(a)?, halved(b)?)?, both_odd)?, halved(differing)?)
}

/// The lowest `count` bits of `x`, in its signed type.
fn low_bits(g: &Graph, x: Value, count: u32) -> Result<Value> {
    let x = as_signed(g, x)?;
    match g.dtype(x).bits() - count {
        _ if count == 0 => Ok(g.int_scalar(g.dtype(x), 0)),
        0 => Ok(x),
        1 => g.select(g.lt(x, 0)?, g.add(x, 1i64 << count)?, x),
        _ => g.binary(Binary::FloorMod, x, 1i64 << count),
    }
}

/// Rotations and packing join bits that cannot overlap, which is a sum.
fn or(g: &Graph, a: Value, b: Value, ranges: &mut Ranges) -> Result<Value> {
    let mut is_above = |upper: Value, lower: Value| {
        let clear = Interval::new(0, ones(trailing_zeros(g, upper, ranges)) as i128);
        ranges.of(g, lower).is_within(clear)
    };
    if is_above(a, b) || is_above(b, a) { g.add(a, b) } else { g.sub(g.add(a, b)?, g.and(a, b)?) }
}

/// How many of the lowest bits are surely 0.
fn trailing_zeros(g: &Graph, x: Value, ranges: &mut Ranges) -> u32 {
    let wide = match g.def(x) {
        Some((Op::Convert(_), &[wide])) if g.dtype(wide).is_int() => wide,
        _ => x,
    };
    let factors = g.as_binary(wide, Binary::Mul).map_or([wide; 2], Into::into);
    let zeros = factors.into_iter().filter_map(|factor| ranges.of(g, factor).point());
    zeros.map(i128::trailing_zeros).max().unwrap_or(0).min(g.dtype(wide).bits())
}

/// A bitwise op on 64 bits, as the same op on a last axis of two words.
fn on_halves(g: &Graph, binary: Binary, a: Value, b: Value) -> Result<Value> {
    g.bitcast(g.binary(binary, g.bitcast(a, I32)?, g.bitcast(b, I32)?)?, g.dtype(a))
}

/// `entry` of each byte of `x`, along a new last axis from the lowest.
fn by_byte(g: &Graph, x: Value, entry: impl Fn(u8) -> u32) -> Result<Value> {
    let bytes = match g.dtype(x).size() {
        1 => g.expand(g.convert(x, DType::U8)?, g.rank(x))?,
        _ => g.bitcast(x, DType::U8)?,
    };
    let own_bits = ones(g.dtype(x).bits()) as u8;
    let table: Vec<i64> = (0..=u8::MAX).map(|byte| entry(byte & own_bits).into()).collect();
    g.take(g.int_vector(I32, &table), g.convert(bytes, I32)?, 0)
}

fn popcount(g: &Graph, x: Value) -> Result<Value> {
    g.reduce_away(Reduction::Sum, by_byte(g, x, u8::count_ones)?, &[g.rank(x)])
}

fn leading_zeros(g: &Graph, x: Value) -> Result<Value> {
    let lengths = by_byte(g, x, |byte| 8 - byte.leading_zeros())?;
    let offsets: Vec<i64> = (0..g.dtype(x).size() as i64).map(|byte| 8 * byte).collect();
    let ends = g.add(lengths, g.mul(g.min(lengths, 1)?, g.int_vector(I32, &offsets))?)?;
    g.sub(i64::from(g.dtype(x).bits()), g.reduce_away(Reduction::Max, ends, &[g.rank(x)])?)
}
