//! Walks a subgraph, and keeps what each of its tensors has become.

use std::sync::Arc;

use itertools::Itertools;

use super::call::Call;
use super::variables::Variables;
use super::{arithmetic, layers, movement, stablehlo};
use crate::compute;
use crate::error::{Location, Refusals, Result, ensure, invalid, unsupported};
use crate::graph::{Graph, MAX_DEPTH, Value};
use crate::op::{Granularity, Op, Quantization};
use crate::options::Options;
use crate::tensor::{self, Constant, DType, Dim, Type};
use crate::tflite::{self, Code, Model, Operator, Subgraph, Tensor};

/// A subgraph is read once for each use, and a loop's until its shapes settle. This bounds how many
/// times over, on average.
const MOST_READINGS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    /// For a quantized tensor, the stored integers.
    Data(Value),
    /// The handle of the variable with this number in [`Variables`].
    Variable(usize),
}

impl Slot {
    pub fn data(self) -> Result<Value> {
        match self {
            Self::Data(value) => Ok(value),
            Self::Variable(_) => Err(unsupported!("a variable's handle is used as data")),
        }
    }
}

pub(super) struct Lifter<'m> {
    pub model: &'m Model,
    pub options: &'m Options,
    pub variables: Variables,
    work_left: usize,
    depth: u32,
}

impl<'m> Lifter<'m> {
    pub fn new(model: &'m Model, options: &'m Options) -> Self {
        let work_left = MOST_READINGS * model.subgraphs.iter().map(size_of_subgraph).sum::<usize>();
        Self { model, options, variables: Variables::default(), work_left, depth: 0 }
    }

    pub fn subgraph(&mut self, g: &Graph, index: usize, arguments: &[Slot]) -> Result<Vec<Slot>> {
        let graph = self
            .model
            .subgraphs
            .get(index)
            .ok_or_else(|| invalid!("there is no subgraph {index}"))?;
        ensure!(self.depth < MAX_DEPTH, "subgraphs nest deeper than the limit of {MAX_DEPTH}");
        self.work_left =
            (self.work_left.checked_sub(size_of_subgraph(graph))).ok_or_else(|| {
                invalid!("the subgraphs unfold to over {MOST_READINGS} times their size")
            })?;
        let (wanted, given) = (graph.inputs.len(), arguments.len());
        ensure!(wanted == given, "subgraph {index} takes {wanted} inputs, not {given}");
        let mut slots = vec![None; graph.tensors.len()];
        graph.inputs.iter().zip(arguments).for_each(|(&tensor, &slot)| slots[tensor] = Some(slot));
        let location = g.location();
        self.depth += 1;
        let walked = self.walk(g, index, &mut slots);
        self.depth -= 1;
        g.set_location(location);
        walked?;
        graph.outputs.iter().map(|&tensor| slot_of(g, graph, &slots, tensor)).collect()
    }

    fn walk(&mut self, g: &Graph, index: usize, slots: &mut [Option<Slot>]) -> Result<()> {
        let (graph, mut refusals) = (&self.model.subgraphs[index], Refusals::default());
        for operator in &graph.operators {
            let named = operator
                .outputs
                .first()
                .map(|&tensor| &graph.tensors[tensor].name)
                .filter(|name| !name.is_empty());
            let location = named.map_or_else(Location::default, |name| Location::named(&**name));
            g.set_location(location.clone());
            let lifted = self.operator(g, index, operator, slots);
            let lifted =
                lifted.map_err(|error| error.within(operator.operation.name()).at(&location));
            // After a refusal, stand-ins for the results let the walk find the others.
            let stand_in = |&tensor: &usize| {
                g.parameter(declared_type(&graph.tensors[tensor])?).map(Slot::Data)
            };
            let results = match lifted {
                Err(crate::Error::Invalid(_)) if !refusals.is_empty() => break,
                lifted => refusals.absorb(lifted)?,
            };
            let Some(results) =
                results.or_else(|| operator.outputs.iter().map(stand_in).try_collect().ok())
            else {
                break;
            };
            operator
                .outputs
                .iter()
                .zip(results)
                .for_each(|(&tensor, slot)| slots[tensor] = Some(slot));
        }
        refusals.finish()
    }

    fn operator(
        &mut self,
        g: &Graph,
        subgraph: usize,
        operator: &Operator,
        slots: &[Option<Slot>],
    ) -> Result<Vec<Slot>> {
        let graph = &self.model.subgraphs[subgraph];
        let mut slot = |tensor: usize| match graph.tensors[tensor].is_variable {
            true => self.variables.state(subgraph, tensor, &graph.tensors[tensor]),
            false => slot_of(g, graph, slots, tensor),
        };
        let inputs =
            operator.inputs.iter().map(|tensor| tensor.map(&mut slot).transpose()).try_collect()?;
        let call = Call { g, graph, operator, inputs };
        let results = match self.control(&call)? {
            Some(slots) => slots,
            None => {
                let values = self.values(&call)?;
                let outputs = operator.outputs.iter().map(|&tensor| &graph.tensors[tensor]);
                let stored = values
                    .into_iter()
                    .zip(outputs)
                    .map(|(y, tensor)| call.stored(y, tensor).map(Slot::Data));
                stored.try_collect()?
            }
        };
        let (wanted, given) = (results.len(), operator.outputs.len());
        ensure!(wanted == given, "it has {wanted} results, not {given}");
        Ok(results)
    }

    fn values(&mut self, call: &Call) -> Result<Vec<Value>> {
        match call.code() {
            Code::UnidirectionalSequenceLstm => return Ok(vec![self.lstm(call)?]),
            Code::StablehloScatter | Code::StablehloReduceWindow => {
                return Ok(self.with_combiner(call)?.into_vec());
            }
            _ => {}
        }
        if let Some(parts) = movement::parts(call)? {
            return Ok(parts);
        }
        for family in [arithmetic::lift, layers::lift, movement::lift, stablehlo::lift] {
            if let Some(result) = family(call)? {
                return Ok(vec![call.activated(result, call.operator.operation.activation())?]);
            }
        }
        call.opaque()
    }
}

fn size_of_subgraph(graph: &Subgraph) -> usize {
    1 + graph.tensors.len()
        + graph.operators.iter().map(|operator| 1 + operator.inputs.len()).sum::<usize>()
}

fn slot_of(g: &Graph, graph: &Subgraph, slots: &[Option<Slot>], index: usize) -> Result<Slot> {
    if let Some(slot) = slots[index] {
        return Ok(slot);
    }
    let tensor = &graph.tensors[index];
    let ty = declared_type(tensor)?;
    match &tensor.data {
        Some(data) => Ok(Slot::Data(g.constant(data.clone()))),
        None if ty.elements() == 0 && ty.is_static() => {
            g.filled(ty.dtype, &ty.shape, 0.0).map(Slot::Data)
        }
        None => Err(invalid!("the tensor {:?} is read before it is written", tensor.name)),
    }
}

/// Each dynamic size is a new symbol.
pub(super) fn declared_type(tensor: &Tensor) -> Result<Type> {
    let dtype = tensor
        .dtype()
        .ok_or_else(|| unsupported!("tensors of {} are not supported", tensor.element.name()))?;
    Ok(Type::new(dtype, tensor.shape.iter().map(|size| size.map_or_else(Dim::unknown, Dim::from))))
}

/// What the integers in a tensor of this subgraph stand for, if they are not plain.
pub fn quantization_of(graph: &Subgraph, tensor: &Tensor) -> Result<Option<Quantization>> {
    let Some(storage) = tensor.dtype().filter(|dtype| dtype.is_int()) else { return Ok(None) };
    Ok(match &tensor.quantization {
        Some(tflite::Quantization::Affine { scales, zero_points, axis })
            if scales.iter().any(|&scale| scale != 0.0) =>
        {
            let granularity =
                if scales.len() == 1 { Granularity::Tensor } else { Granularity::Axis(*axis) };
            let zero_points = tensor::Tensor::from_i64s(
                DType::I32,
                &[zero_points.len()],
                zero_points.iter().copied(),
            );
            let scales = tensor::Tensor::new(&[scales.len()], scales.clone());
            Some(Quantization::new(storage, granularity, scales.into(), zero_points.into()))
        }
        &Some(tflite::Quantization::Blockwise { scales, zero_points, block_size, .. }) => {
            let vector = |index: usize, dtype: DType| {
                let data = graph.tensors[index]
                    .data
                    .clone()
                    .ok_or_else(|| invalid!("the scales of blocks are not constant"))?;
                let convert =
                    move |given: &[tensor::Tensor]| compute::run_one(&Op::Convert(dtype), given);
                Constant::derived(dtype, &[data.len()], format!("as {dtype}"), vec![data], convert)
            };
            let scales = vector(scales, DType::F32)?;
            let zeros = || Constant::splat(&tensor::Tensor::new(&[], vec![0i32]), scales.shape());
            let zero_points = zero_points.map_or_else(zeros, |index| vector(index, DType::I32))?;
            Some(Quantization::new(storage, Granularity::Blocks(block_size), scales, zero_points))
        }
        _ => None,
    })
}

pub(super) fn dequantized(g: &Graph, stored: Value, grid: Option<Quantization>) -> Result<Value> {
    grid.map_or(Ok(stored), |grid| g.op(Op::Dequantize(Arc::new(grid)), &[stored]))
}
