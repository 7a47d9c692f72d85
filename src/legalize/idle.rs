//! Drops the clamps and guards that ranges prove idle.

use crate::error::Result;
use crate::graph::range::Ranges;
use crate::graph::{Graph, Node, Value};
use crate::op::{Binary, Op, Unary};
use crate::tensor::DType;

pub(super) fn drop_idle(g: &Graph, node: &Node, ranges: &mut Ranges) -> Result<Option<Value>> {
    let output = node.output();
    if g.dtype(output).int_range().is_none() {
        return Ok(None);
    }
    let same = match (&node.op, node.inputs.as_slice()) {
        (Op::Compare { .. } | Op::Reduce { .. }, _) if g.dtype(output) == DType::Bool => {
            ranges.of(g, output).point().map(|truth| g.int_scalar(DType::Bool, truth as i64))
        }
        (Op::Unary(Unary::Abs | Unary::Relu), &[x]) => (ranges.of(g, x).low >= 0).then_some(x),
        (&Op::Binary(binary @ (Binary::Max | Binary::Min | Binary::FloorMod)), &[a, b]) => {
            let (left, right) = (ranges.of(g, a), ranges.of(g, b));
            match binary {
                Binary::FloorMod => (left.low >= 0 && left.high < right.low).then_some(a),
                _ if left.low >= right.high => Some(if binary == Binary::Max { a } else { b }),
                _ if left.high <= right.low => Some(if binary == Binary::Max { b } else { a }),
                _ => None,
            }
        }
        _ => None,
    };
    same.map(|value| g.broadcast_to(value, g.shape(output))).transpose()
}
