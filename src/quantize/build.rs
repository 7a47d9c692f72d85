//! Builds the quantized graph that a plan describes.

use std::sync::Arc;

use half::f16;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::calibration::Calibration;
use super::constants::{cast, quantized, real_constant};
use super::grids::Grids;
use super::plan::{Plan, Precision, is_large_constant};
use super::roles::{Role, fused_into, role};
use super::roundings::{rounded, source_grid};
use super::statistics::Moments;
use super::weights::{Format, Stored, Weights};
use crate::error::Result;
use crate::graph::{Block, Graph, Node, NodeId, Rewrite, Value, Values};
use crate::op::{Op, Quantization, Reduction, Unary};
use crate::tensor::{Constant, DType};

/// Weights as they were first stored, so that all ops and signatures that share them still do.
#[derive(Default)]
pub struct Store {
    narrow: FxHashMap<(Constant, usize, Format), Option<Stored>>,
    halves: FxHashMap<Constant, Option<Constant>>,
}

pub struct Builder<'a> {
    pub old: &'a Graph,
    pub calibration: &'a Calibration,
    pub grids: &'a Grids,
    pub store: &'a mut Store,
    /// Whether inputs and outputs will be integers.
    pub rounds_interface: bool,
}

/// One graph as it is built.
struct Draft<'a> {
    g: &'a Graph,
    plan: &'a Plan,
    /// It is for the evaluator, so it spells out what dynamic-range kernels do.
    is_trial: bool,
    /// The nodes whose result is rounded only after an activation.
    fused: FxHashSet<NodeId>,
    outermost: FxHashSet<NodeId>,
}

impl<'a> Builder<'a> {
    /// A trial gives the calibration's probes in place of the results.
    pub fn build(&mut self, plan: &Plan, is_trial: bool) -> Result<Graph> {
        let (old, mut graph) = (self.old, Graph::new());
        let is_integer = |node: &&Node| plan.get(&node.id) == Some(&Precision::Integer);
        let activations = old.nested_nodes(old.body()).into_iter().filter(is_integer);
        let fused = activations.filter_map(|node| Some(fused_into(old, node)?.id)).collect();
        let outermost = old.body().nodes.iter().copied().collect();
        let draft = Draft { g: &graph, plan, is_trial, fused, outermost };

        let results = if is_trial { &self.calibration.probes } else { &old.body().results };
        let body = Block { results: results.clone(), ..old.body().clone() };
        let params = body.params.iter().map(|&param| graph.parameter(old.ty(param).clone()));
        let params = params.collect::<Result<Vec<_>>>()?;
        let arguments = self.at_interface(&graph, &body.params, &params)?;
        let results = graph
            .inline_with(old, &body, &arguments, |node, inputs| self.node(&draft, node, inputs))?;
        let results = self.at_interface(&graph, &body.results, &results)?;
        graph.finish(params, results);
        graph.apply_rules(&[], &[])?;
        Ok(graph)
    }

    fn at_interface(&self, g: &Graph, old: &[Value], new: &[Value]) -> Result<Vec<Value>> {
        let round = |(&old, &new): (&Value, &Value)| match self.rounds_interface {
            true => self.on_grid(g, old, new, true),
            false => Ok(new),
        };
        old.iter().zip(new).map(round).collect()
    }

    fn node(&mut self, draft: &Draft, node: &Node, inputs: &[Value]) -> Rewrite {
        let (g, mut inputs) = (draft.g, Values::from(inputs));
        let Some(&precision) = draft.plan.get(&node.id) else {
            // Symbols keep their names, since ops that are built here may mention them.
            let is_binding = matches!(node.op, Op::Bind(_));
            return is_binding.then(|| g.push(node.op.clone(), &inputs, Vec::new())).transpose();
        };
        let y = match precision {
            Precision::Integer => self.integer(draft, node, inputs)?,
            Precision::HalfWeights => self.with_half_weights(g, node, inputs)?,
            _ => {
                let is_hybrid = precision != Precision::Int8Weights;
                if self.narrow_weights(g, node, precision, &mut inputs)?
                    && is_hybrid
                    && draft.is_trial
                    && !matches!(node.op, Op::Take { .. })
                {
                    inputs[0] = rounded_as_it_runs(g, &node.op, inputs[0])?;
                }
                g.op(node.op.clone(), &inputs)?
            }
        };
        Ok(Some(smallvec![y]))
    }

    fn integer(&mut self, draft: &Draft, node: &Node, mut inputs: Values) -> Result<Value> {
        let (g, old) = (draft.g, self.old);
        let role = role(old, node, DType::I8);
        let is_fused = fused_into(old, node)
            .is_some_and(|producer| draft.plan.get(&producer.id) == Some(&Precision::Integer));
        let rounded_operands = match role {
            Some(Role::Layer) => {
                self.narrow_weights(g, node, Precision::Integer, &mut inputs).map(|_| 1)?
            }
            _ if is_fused => 0,
            _ => inputs.len(),
        };
        for (&was, input) in node.inputs.iter().zip(&mut inputs).take(rounded_operands) {
            // The emitter stores the constants that are picked from on the result's grid.
            if role != Some(Role::Joins) || old.as_constant(was).is_none() {
                *input = self.on_grid(g, was, *input, draft.outermost.contains(&node.id))?;
            }
        }
        let y = g.op(node.op.clone(), &inputs)?;
        if draft.fused.contains(&node.id) {
            Ok(y)
        } else {
            self.on_grid(g, node.output(), y, false)
        }
    }

    /// Rounds `new` to the grid of `old`. In a region that is done anew, as grids do not reach into it.
    fn on_grid(&self, g: &Graph, old: Value, new: Value, may_be_on_it: bool) -> Result<Value> {
        let Some(grid) = self.grids.of(old) else { return Ok(new) };
        let grid = Arc::new(Quantization::from(grid));
        match real_constant(g, new) {
            Some(data) => {
                g.op(Op::Dequantize(grid.clone()), &[g.constant(quantized(data, &grid)?)])
            }
            None if may_be_on_it && source_grid(g, new) == Some(&grid) => Ok(new),
            None => rounded(g, new, grid),
        }
    }

    /// Replaces the weights among `inputs` and corrects the bias. Tells whether it could.
    fn narrow_weights(
        &mut self,
        g: &Graph,
        node: &Node,
        precision: Precision,
        inputs: &mut Values,
    ) -> Result<bool> {
        let Some(weights) = Weights::of(self.old, node) else { return Ok(false) };
        let format = if precision == Precision::Int4 { Format::Int4 } else { Format::Int8 };
        let Some(stored) = self.stored(node, &weights, format)? else { return Ok(false) };
        // A table is marked too, so that it stays one tensor with the layer that shares it.
        let is_table = weights.position == 0;
        let hybrid = is_table
            || matches!(precision, Precision::Int4 | Precision::Dynamic | Precision::Integer)
                && matches!(node.op, Op::FullyConnected | Op::Conv2d(_));
        let grid = Quantization { hybrid, ..Quantization::clone(&stored.grid) };
        inputs[weights.position] =
            g.op(Op::Dequantize(Arc::new(grid)), &[g.constant(stored.data.clone())])?;
        let uses_every_tap =
            matches!(node.op, Op::FullyConnected | Op::Conv2d(_) | Op::DepthwiseConv2d(_));
        if let (true, Some(input), Some(bias)) =
            (uses_every_tap, self.moments(node), self.bias(node))
        {
            inputs[2] = g.constant(weights.corrected_bias(&stored, bias, &input.means)?);
        }
        Ok(true)
    }

    fn bias(&self, node: &Node) -> Option<Constant> {
        real_constant(self.old, *node.inputs.get(2)?)
    }

    fn moments(&self, node: &Node) -> Option<Moments<'a>> {
        self.calibration.channels.get(&node.inputs[0])?.moments()
    }

    pub fn stored(
        &mut self,
        node: &Node,
        weights: &Weights,
        format: Format,
    ) -> Result<Option<Stored>> {
        let key = (weights.data.clone(), weights.axis, format);
        if !self.store.narrow.contains_key(&key) {
            let is_own = self.old.uses(node.inputs[weights.position]) == 1;
            let input = self.moments(node).filter(|_| is_own);
            let stored = weights.store(format, input.as_ref(), &self.least_scales(node)?)?;
            self.store.narrow.insert(key.clone(), stored);
        }
        Ok(self.store.narrow[&key].clone())
    }

    /// The bias is stored in steps of the input's scale times the weights', and must fit in 32 bits.
    fn least_scales(&self, node: &Node) -> Result<Vec<f32>> {
        let (Some(input), Some(bias)) = (self.grids.of(node.inputs[0]), self.bias(node)) else {
            return Ok(Vec::new());
        };
        let room = if input.storage == DType::I16 { 2f32.powi(44) } else { 2f32.powi(29) };
        Ok(bias
            .load()?
            .values::<f32>()
            .iter()
            .map(|bias| bias.abs() / (input.scale * room))
            .collect())
    }

    fn with_half_weights(&mut self, g: &Graph, node: &Node, mut inputs: Values) -> Result<Value> {
        let is_lookup = matches!(node.op, Op::Take { .. });
        for (&was, input) in node.inputs.iter().zip(&mut inputs).take(2) {
            let data = real_constant(self.old, was).filter(|_| is_large_constant(self.old, was));
            if let Some(half) = data.map(|data| self.half(data)).transpose()?.flatten() {
                let half = g.constant(half);
                *input = if is_lookup { half } else { g.convert(half, DType::F32)? };
            }
        }
        g.convert(g.op(node.op.clone(), &inputs)?, DType::F32)
    }

    /// `None` if the numbers are too large for float16, or all too small.
    fn half(&mut self, data: Constant) -> Result<Option<Constant>> {
        if !self.store.halves.contains_key(&data) {
            let reals = data.load()?;
            let reals = reals.values::<f32>();
            let peak = reals
                .iter()
                .map(|real| real.abs())
                .filter(|size| size.is_finite())
                .fold(0.0, f32::max);
            data.release();
            let fits = (f16::MIN_POSITIVE.to_f32()..=f16::MAX.to_f32()).contains(&peak);
            self.store
                .halves
                .insert(data.clone(), fits.then(|| cast(data.clone(), DType::F16)).transpose()?);
        }
        Ok(self.store.halves[&data].clone())
    }
}

/// What a dynamic-range kernel makes of its input: 8 bits over the range of each row, or of each image.
fn rounded_as_it_runs(g: &Graph, layer: &Op, x: Value) -> Result<Value> {
    let first = if *layer == Op::FullyConnected { g.rank(x) - 1 } else { 1 };
    let axes: Vec<usize> = (first..g.rank(x)).collect();
    let high = g.max(g.reduce(Reduction::Max, x, &axes)?, 1e-20)?;
    let low = g.min(g.reduce(Reduction::Min, x, &axes)?, 0.0)?;
    let scale = g.div(g.sub(high, low)?, 255.0)?;
    g.mul(g.op(Unary::Round, &[g.div(x, scale)?])?, scale)
}
