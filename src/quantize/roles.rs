//! What an op needs around it to become an integer kernel.

use super::constants::real_constant;
use super::table::{Kernel, integer_kernel};
use crate::graph::{Graph, Node, Value};
use crate::op::{Binary, Grid, Op, Unary, builtin_of};
use crate::tensor::DType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It picks elements of one value, and is an integer op whenever that value is an integer.
    Inherits,
    /// It picks among several values, or from a constant; its result has a grid for them all.
    Joins,
    /// Its result is rounded to its operand's grid.
    Blends,
    Layer,
    Rescales,
    Fixed(Grid),
}

/// `None` if the op has no integer kernel, or needs nothing for it.
pub fn role(g: &Graph, node: &Node, storage: DType) -> Option<Role> {
    let &[y] = &node.outputs[..] else { return None };
    (g.dtype(y) == DType::F32 && !matches!(node.op, Op::Opaque(_))).then_some(())?;
    let role = match integer_kernel(builtin_of(&node.op, DType::F32)?, storage)? {
        Kernel::Picks => {
            let adds_nothing = |&x: &Value| {
                g.dtype(x) != DType::F32 || matches!(node.op, Op::Pad(_)) && g.is_number(x, 0.0)
            };
            let (&x, others) = node.inputs.split_first()?;
            let is_computed = g.dtype(x) == DType::F32 && real_constant(g, x).is_none();
            if is_computed && others.iter().all(adds_nothing) {
                return Some(Role::Inherits);
            }
            Role::Joins
        }
        Kernel::Layer => {
            let is_stored = matches!(g.def(node.inputs[1]), Some((Op::Dequantize(_), _)));
            let has_weights = is_stored || real_constant(g, node.inputs[1]).is_some();
            (has_weights && real_constant(g, node.inputs[2]).is_some()).then_some(Role::Layer)?
        }
        Kernel::Blends => Role::Blends,
        Kernel::Rescales => Role::Rescales,
        Kernel::Fixed(grid) => Role::Fixed(grid),
        Kernel::Inspects => return None,
    };
    Some(role)
}

/// The node whose kernel applies this one, an activation, before it rounds.
pub fn fused_into<'a>(g: &'a Graph, node: &Node) -> Option<&'a Node> {
    matches!(node.op, Op::Unary(Unary::Relu | Unary::Relu6 | Unary::ReluN1To1)).then_some(())?;
    let producer = g.producer(node.inputs[0]).filter(|_| g.uses(node.inputs[0]) == 1)?;
    let is_arithmetic = matches!(producer.op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul));
    (is_arithmetic || role(g, producer, DType::I8) == Some(Role::Layer)).then_some(producer)
}
