//! State: resource variables, and the tensors that recurrent kernels update in place.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::call::count;
use super::scope::{Lifter, Slot, declared_type};
use crate::error::{Result, invalid, unsupported};
use crate::eval;
use crate::graph::{Graph, Value, Variable};
use crate::op::Op;
use crate::tensor::{self, Constant, Type};
use crate::tflite::{Code, Tensor, schema};

#[derive(Default)]
pub(super) struct Variables {
    numbers: FxHashMap<Identity, usize>,
    /// The name of each, and its first value once that is known.
    declared: Vec<(String, Option<Constant>)>,
    /// While the initializers are read: what each variable holds.
    first_values: Option<Vec<(usize, Value)>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Resource { container: String, name: String },
    State { subgraph: usize, tensor: usize },
}

impl Lifter<'_> {
    /// Finds what the subgraphs of `CALL_ONCE` assign.
    pub(super) fn initialize_variables(&mut self) -> Result<()> {
        let calls = self
            .model
            .operators()
            .filter(|(_, operator)| operator.operation.code == Code::CallOnce);
        let mut graph = Graph::new();
        self.variables.first_values = Some(Vec::new());
        for subgraph in calls.flat_map(|(_, operator)| operator.operation.subgraphs()).unique() {
            self.subgraph(&graph, count(subgraph)?, &[])?;
        }
        let (variables, values): (Vec<_>, Vec<_>) =
            self.variables.first_values.take().into_iter().flatten().unzip();
        let computed = values
            .iter()
            .copied()
            .filter(|&value| graph.as_constant(value).is_none())
            .collect_vec();
        graph.finish(Vec::new(), computed);
        let mut computed = eval::run(&graph, &[])?.into_iter().map(Constant::from);
        for (variable, value) in variables.into_iter().zip(values) {
            self.variables.declared[variable].1 =
                graph.as_constant(value).cloned().or_else(|| computed.next());
        }
        Ok(())
    }
}

impl Variables {
    fn number(&mut self, identity: Identity, name: &str) -> usize {
        *self.numbers.entry(identity).or_insert_with(|| {
            self.declared.push((name.to_owned(), None));
            self.declared.len() - 1
        })
    }

    pub fn handle(&mut self, options: schema::VarHandleOptions) -> Slot {
        let (container, name) =
            (options.container.unwrap_or_default(), options.shared_name.unwrap_or_default());
        Slot::Variable(self.number(Identity::Resource { container, name: name.clone() }, &name))
    }

    pub fn state(&mut self, subgraph: usize, index: usize, tensor: &Tensor) -> Result<Slot> {
        let variable = self.number(Identity::State { subgraph, tensor: index }, &tensor.name);
        self.first_value(variable, &declared_type(tensor)?)?;
        Ok(Slot::Variable(variable))
    }

    /// A variable that no initializer assigns starts as zeros.
    fn first_value(&mut self, variable: usize, ty: &Type) -> Result<Type> {
        let sizes = ty.shape.iter().map(|size| size.size().unwrap_or(1)).collect_vec();
        let zeros = Constant::splat(&tensor::Tensor::from_i64s(ty.dtype, &[], [0]), &sizes)?;
        Ok(self.declared[variable].1.get_or_insert(zeros).ty())
    }

    /// `tensor` declares the result. Without one, the variable keeps its first shape.
    pub fn read(&mut self, g: &Graph, handle: Slot, tensor: Option<&Tensor>) -> Result<Value> {
        let variable = number_of(handle)?;
        if let Some(assigned) = &self.first_values {
            let last = assigned.iter().rfind(|entry| entry.0 == variable);
            return last
                .map(|entry| entry.1)
                .ok_or_else(|| invalid!("a variable is read before it has a value"));
        }
        let declared =
            tensor.map(declared_type).transpose()?.unwrap_or(Type::scalar(tensor::DType::F32));
        let first = self.first_value(variable, &declared)?;
        let ty = if tensor.is_some() && declared.rank() == first.rank() { declared } else { first };
        g.op(Op::ReadVariable { variable, ty }, &[])
    }

    pub fn assign(&mut self, g: &Graph, handle: Slot, value: Value) -> Result<()> {
        let variable = number_of(handle)?;
        if let Some(assigned) = &mut self.first_values {
            assigned.push((variable, value));
            return Ok(());
        }
        self.first_value(variable, g.ty(value))?;
        g.push(Op::AssignVariable { variable }, &[value], Vec::new()).map(drop)
    }

    pub fn finish(self) -> Vec<Variable> {
        let unused = || tensor::Tensor::new(&[], vec![0f32]).into();
        self.declared
            .into_iter()
            .map(|(name, initial)| Variable { name, initial: initial.unwrap_or_else(unused) })
            .collect()
    }
}

fn number_of(handle: Slot) -> Result<usize> {
    match handle {
        Slot::Variable(variable) => Ok(variable),
        Slot::Data(_) => Err(unsupported!("the variable is not named by VAR_HANDLE")),
    }
}
