//! Ops that need no operator, since a neighbour's kernel does their work.

use super::scope::Scope;
use crate::graph::{Graph, Node, Value, Values};
use crate::op::{Binary, Op, Unary};
use crate::options::{RuntimeVersion, Target};
use crate::tensor::{DType, Dim};
use crate::tflite::Code;
use crate::tflite::schema::{Activation, ReducerOptions};

impl Scope<'_> {
    /// Changes the operator that computes the node's operand so that it gives the node's result.
    pub fn fuse_into_producer(&mut self, node: &Node) -> bool {
        let Some(tensor) = self.fuse_activation(node).or_else(|| self.fuse_squeeze(node)) else {
            return false;
        };
        self.bind(node.output(), tensor);
        // The tensor now holds this node's value, and `verify` finds a value's source by its name.
        let renamed = self.fresh_like(tensor);
        self.graph.tensors[tensor].name = std::mem::take(&mut self.graph.tensors[renamed].name);
        true
    }

    fn fuse_activation(&mut self, node: &Node) -> Option<usize> {
        let activation = match node.op {
            Op::Unary(_) if self.g.dtype(node.output()) != DType::F32 => return None,
            Op::Unary(Unary::Relu) => Activation::Relu,
            Op::Unary(Unary::Relu6) => Activation::Relu6,
            Op::Unary(Unary::ReluN1To1) => Activation::ReluN1To1,
            _ => return None,
        };
        let is_old =
            self.options.runtime_version.is_some_and(|oldest| oldest < RuntimeVersion(2, 13, 0));
        let producer = self.sole_producer(node.inputs[0])?;
        match producer.operation.code {
            // These have the field, and their kernels refuse it.
            Code::Concatenation | Code::L2Normalization => return None,
            Code::TransposeConv if is_old => return None,
            _ => {}
        }
        let slot = producer.operation.activation_mut().filter(|slot| **slot == Activation::None)?;
        *slot = activation;
        Some(producer.outputs[0])
    }

    /// A reduction whose reduced axes are then dropped.
    fn fuse_squeeze(&mut self, node: &Node) -> Option<usize> {
        let g = self.g;
        let reduced = reshaped_operand(node)?;
        let Op::Reduce { axes, .. } = &g.producer(reduced)?.op else { return None };
        let kept = g.shape(reduced).iter().enumerate().filter(|dim| !axes.contains(&dim.0));
        kept.map(|dim| dim.1).eq(g.shape(node.output())).then_some(())?;
        let producer = self.sole_producer(reduced)?;
        producer.operation.options_mut::<ReducerOptions>()?.keep_dims = false;
        let tensor = producer.outputs[0];
        self.graph.tensors[tensor].shape = g.shape(node.output()).iter().map(Dim::size).collect();
        Some(tensor)
    }

    /// The node's operands, less the reshapes that only add leading 1s to one that its kernel broadcasts.
    pub fn past_needless_reshapes(&self, node: &Node) -> Values {
        let (g, mut operands) = (self.g, node.inputs.clone());
        let broadcasts = match node.op {
            // GPU back ends take only equal ranks.
            _ if self.options.target == Target::Gpu => false,
            Op::Binary(binary) => !matches!(binary, Binary::Atan2 | Binary::Prelu),
            _ => matches!(node.op, Op::Compare { .. } | Op::Select),
        };
        for (position, &operand) in node.inputs.iter().enumerate().filter(|_| broadcasts) {
            let of_full_rank = operands.iter().filter(|&&other| g.rank(other) == g.rank(operand));
            // Of a captured value, a subgraph does not have what it was made from.
            if let Some(source) = g.producer(operand).and_then(reshaped_operand)
                && adds_leading_ones(g, source, operand)
                && of_full_rank.count() > 1
                && self.is_computed_here(operand)
            {
                operands[position] = source;
            }
        }
        operands
    }
}

/// What a node gives another shape, if that is all it does.
fn reshaped_operand(node: &Node) -> Option<Value> {
    let only_reshapes = match &node.op {
        Op::Opaque(opaque) => {
            matches!(opaque.operation.code, Code::Reshape | Code::Squeeze | Code::ExpandDims)
        }
        op => matches!(op, Op::Reshape(_)),
    };
    node.inputs.first().copied().filter(|_| only_reshapes && node.outputs.len() == 1)
}

fn adds_leading_ones(g: &Graph, from: Value, to: Value) -> bool {
    g.shape(to).strip_suffix(g.shape(from)).is_some_and(|added| added.iter().all(|size| *size == 1))
}
