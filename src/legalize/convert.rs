//! Conversions: chains of them that are one, and those that `CAST` lacks.

use super::Legalizer;
use super::types::{commutes_with_wrapping, rebuilt};
use crate::error::Result;
use crate::graph::range::Interval;
use crate::graph::{Graph, Node, Value};
use crate::op::Op;
use crate::tensor::DType::{self, *};

const TWO_TO_63: f64 = (1u64 << 63) as f64;

impl Legalizer {
    pub(super) fn conversion(&mut self, g: &Graph, node: &Node) -> Result<Option<Value>> {
        match (&node.op, node.inputs.as_slice()) {
            _ if self.settled.contains(&node.output()) => Ok(None),
            (&Op::Bitcast(to), &[x]) if to.is_int() && g.dtype(x).is_int() => {
                (to.bits() == g.dtype(x).bits()).then(|| g.convert(x, to)).transpose()
            }
            (&Op::Convert(to), &[x]) => match self.shortened(g, x, to)? {
                None => self.without_cast(g, x, to),
                shorter => Ok(shorter),
            },
            _ => Ok(None),
        }
    }

    fn shortened(&mut self, g: &Graph, x: Value, to: DType) -> Result<Option<Value>> {
        let middle = g.dtype(x);
        match g.def(x) {
            Some((Op::Convert(_), &[inner])) => {
                let from = g.dtype(inner);
                let is_idle = match (from, to) {
                    (F32, F32) => self.converted_back.contains(&x),
                    (U64, _) if to.is_float() => false,
                    _ if !middle.is_int() || from.int_range().is_none() => false,
                    _ if to.is_int() && to.bits() <= middle.bits() => true,
                    _ => self.ranges.of(g, inner).fits(middle),
                };
                is_idle.then(|| g.convert(inner, to)).transpose()
            }
            // The upper half of 64-bit arithmetic need not be computed just to be cut off.
            Some((op, _)) if (middle, to) == (I64, I32) && commutes_with_wrapping(op) => {
                let Some(node) = g.sole_def(x).and(g.producer(x)) else { return Ok(None) };
                Ok(Some(rebuilt(g, node, |wide| g.convert(wide, I32), Ok)?[0]))
            }
            _ => Ok(None),
        }
    }

    fn without_cast(&mut self, g: &Graph, x: Value, to: DType) -> Result<Option<Value>> {
        let from = g.dtype(x);
        Ok(Some(match (from, to) {
            (U64, _) if to.is_float() => {
                let signed = g.convert(x, I64)?;
                let rounded = g.convert(signed, F32)?;
                let lifted = g.add(rounded, 2.0 * TWO_TO_63)?;
                g.convert(g.select(g.lt(signed, 0)?, lifted, rounded)?, to)?
            }
            (_, U64) if from.is_float() => {
                let x = g.convert(x, F32)?;
                let upper = g.add(g.convert(g.sub(x, TWO_TO_63)?, I64)?, i64::MIN)?;
                let lower = g.convert(g.max(x, 0.0)?, I64)?;
                g.convert(g.select(g.ge(x, TWO_TO_63)?, upper, lower)?, U64)?
            }
            (_, I4) if from.is_float() => g.convert(g.convert(g.clamp(x, -8.0, 7.0)?, I32)?, I4)?,
            (I4, _) => match g.def(x) {
                Some((Op::Convert(_), &[wide])) if g.dtype(wide).int_range().is_some() => {
                    let shifted = g.add(g.convert(wide, I32)?, 8)?;
                    g.convert(g.sub(g.and(shifted, 15)?, 8)?, to)?
                }
                _ => return Ok(None),
            },
            _ if from.is_float() && to.is_int() && self.runtime.portable => {
                self.saturated(g, x, to)?
            }
            _ => return Ok(None),
        }))
    }

    /// Older kernels wrap, or worse, where the float is out of range.
    fn saturated(&mut self, g: &Graph, x: Value, to: DType) -> Result<Value> {
        let Interval { low, high } = Interval::of_type(to);
        let (x, limit) = (g.convert(x, F32)?, (high + 1) as f32);
        let cast = g.convert(g.clamp(x, low as f64, f64::from(limit.next_down()))?, to)?;
        self.settled.insert(g.unbroadcast(cast));
        g.select(g.ge(x, f64::from(limit))?, high as i64, cast)
    }
}
