//! Matrix products and convolutions of booleans, integers and complex numbers, made of float ones.
//!
//! LiteRT multiplies matrices only in floats. Integers are cut into limbs so narrow that every partial
//! sum is a whole number which `F32` holds exactly, in whatever order a kernel adds.

use itertools::iproduct;

use crate::error::{Result, unsupported};
use crate::graph::{Graph, Value};
use crate::op::{Binary, Op, Unary};
use crate::tensor::{DType, Dim};

/// The most integer products that one sum can hold.
pub(super) const MAX_DEPTH: usize = 1 << 16;

/// `op(a, b)`, where each cell of the result is a sum of `depth` products.
pub(super) fn from_floats(g: &Graph, op: &Op, a: Value, b: Value, depth: &Dim) -> Result<Value> {
    let product = |a, b| g.op(op.clone(), &[a, b]);
    match g.dtype(a) {
        DType::Bool => g.gt(product(g.convert(a, DType::F32)?, g.convert(b, DType::F32)?)?, 0.0),
        DType::C64 => {
            let (a_real, a_imag) = (g.op(Unary::Real, &[a])?, g.op(Unary::Imag, &[a])?);
            let (b_real, b_imag) = (g.op(Unary::Real, &[b])?, g.op(Unary::Imag, &[b])?);
            let real = g.sub(product(a_real, b_real)?, product(a_imag, b_imag)?)?;
            let imag = g.add(product(a_real, b_imag)?, product(a_imag, b_real)?)?;
            g.binary(Binary::Complex, real, imag)
        }
        dtype => {
            let depth = depth.size().filter(|&depth| depth <= MAX_DEPTH).ok_or_else(|| {
                unsupported!("an integer {} that sums {depth} products in each cell", op.name())
                    .advise(format!("Use floats, or a fixed number of at most {MAX_DEPTH}."))
            })?;
            let wide = if dtype.bits() > 32 { DType::I64 } else { DType::I32 };
            let (a_bits, b_bits) = (magnitude_bits(g, a), magnitude_bits(g, b));
            let (a_width, b_width) = limb_widths(a_bits, b_bits, depth);
            let a_limbs = limbs(g, a, wide, a_bits, a_width)?;
            let b_limbs = limbs(g, b, wide, b_bits, b_width)?;
            let mut sum = g.int_scalar(wide, 0);
            for (&(a, a_shift), &(b, b_shift)) in iproduct!(&a_limbs, &b_limbs) {
                if a_shift + b_shift < dtype.bits() {
                    let part = g.convert(product(a, b)?, wide)?;
                    sum = g.add(sum, g.mul(part, 1i64 << (a_shift + b_shift))?)?;
                }
            }
            g.convert(sum, dtype)
        }
    }
}

/// The least `n` that is known to give `|x| <= 2^n`.
fn magnitude_bits(g: &Graph, mut x: Value) -> u32 {
    while let Some((op, &[operand, ..])) = g.def(x) {
        let widens = matches!(op, Op::Convert(to) if to.holds(g.dtype(operand)));
        if !widens && op.moved_operands() != Some(1) {
            break;
        }
        x = operand;
    }
    if g.as_constant(x).is_some()
        && g.dtype(x) != DType::U64
        && let Some(largest) =
            g.known_ints(x).and_then(|all| all.iter().map(|n| n.unsigned_abs()).max())
    {
        return largest.next_power_of_two().ilog2().max(1);
    }
    g.dtype(x).bits() - u32::from(g.dtype(x).is_signed_int())
}

/// The widths that need the fewest products.
fn limb_widths(a_bits: u32, b_bits: u32, depth: usize) -> (u32, u32) {
    let room = f32::MANTISSA_DIGITS - depth.next_power_of_two().ilog2();
    let products = |&(a, b): &(u32, u32)| (a_bits.div_ceil(a) * b_bits.div_ceil(b), a.abs_diff(b));
    (1..room).map(|width| (width, room - width)).min_by_key(products).unwrap_or((1, 1))
}

/// The digits of `x` in base `2^width` as floats, each with its shift. Only the last has a sign.
fn limbs(g: &Graph, x: Value, wide: DType, bits: u32, width: u32) -> Result<Vec<(Value, u32)>> {
    if bits <= width {
        return Ok(vec![(g.convert(x, DType::F32)?, 0)]);
    }
    let mut rest = g.convert(x, wide)?;
    let limb = |shift| {
        let mut limb = rest;
        if shift + width < bits {
            rest = g.binary(Binary::ShiftRightArithmetic, rest, i64::from(width))?;
            limb = g.sub(limb, g.mul(rest, 1i64 << width)?)?;
        }
        Ok((g.convert(limb, DType::F32)?, shift))
    };
    (0..bits).step_by(width as usize).map(limb).collect()
}
