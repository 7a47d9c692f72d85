//! Moves broadcasts past the ops that can work on the small operand, so that few are ever carried out.

use crate::error::Result;
use crate::graph::{Graph, Value, Values};
use crate::op::{Op, Span};
use crate::tensor::{Dim, Type, reshape_operand};

impl Graph {
    pub(super) fn fold_broadcasts(
        &self,
        op: &Op,
        inputs: &[Value],
        ty: &Type,
    ) -> Option<Result<Value>> {
        let small = match op {
            _ if op.is_elementwise() => {
                let operands: Values = inputs.iter().map(|&x| self.without_repeats(x)).collect();
                (*operands != *inputs).then(|| self.op(op.clone(), &operands))?
            }
            Op::Transpose(_) | Op::Reverse(_) | Op::Reshape(_) | Op::Slice(_) => {
                let (Op::Broadcast(_), &[source]) = self.def(inputs[0])? else { return None };
                self.op(self.on_source(op, self.shape(source), self.shape(inputs[0]))?, &[source])
            }
            _ => return None,
        };
        Some(small.and_then(|small| self.broadcast_to(small, &ty.shape)))
    }

    /// The operand of a broadcast, or the scalar of a splat.
    fn without_repeats(&self, value: Value) -> Value {
        match self.splat_element(value) {
            Some(element) if self.ty(value).elements() != 1 => self.constant(element),
            _ => self.unbroadcast(value),
        }
    }

    /// What to do to a broadcast's operand, of shape `small`, in place of doing `op` to its result.
    fn on_source(&self, op: &Op, small: &[Dim], full: &[Dim]) -> Option<Op> {
        let grows_by_one = small.iter().zip(full).all(|(from, to)| from == to || *from == 1);
        Some(match op {
            Op::Slice(spans) if grows_by_one => {
                let span = |(span, size): (&Span, &Dim)| {
                    if *size == 1 { Span::new(0, 1) } else { span.clone() }
                };
                Op::Slice(spans.iter().zip(small).map(span).collect())
            }
            Op::Reshape(target) => Op::Reshape(reshape_operand(small, full, target)?),
            Op::Slice(_) => return None,
            _ => op.clone(),
        })
    }
}
