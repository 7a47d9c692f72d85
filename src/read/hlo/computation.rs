//! Computations as functions, and instructions as ops.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use hlo2tflite_schema::protobuf::xla::{
    HloComputationProto, HloInstructionProto, HloModuleProto, LiteralProto, ShapeProto,
};
use rustc_hash::FxHashMap;

use super::location::Locations;
use super::{attributes, decode, literal, parameters};
use crate::error::{Location, Result, ensure, invalid};
use crate::read::mlir::normalize::{self, Entries};
use crate::read::mlir::too_deep;
use crate::read::mlir::tree::{
    Attribute, Element, Function, MAX_DEPTH, Module, Op, Port, Region, Type, Value,
};
use crate::tensor::{DType, Permutation, Tensor};

/// What calling a computation takes.
struct Callee {
    name: Arc<str>,
    parameters: Vec<Type>,
    result: Type,
}

pub struct Context {
    is_from_jax: bool,
    module: Module,
    callees: FxHashMap<i64, Callee>,
    locations: Locations,
    /// The op tree's names for opcodes.
    names: FxHashMap<String, Arc<str>>,
    /// How many more values regions may have. Each repeats those of the computation that it calls.
    budget: usize,
}

impl Context {
    pub fn new(module: &HloModuleProto, file: &str) -> Self {
        let locations = Locations::new(module.stack_frame_index.clone().unwrap_or_default(), file);
        let budget = module.computations.iter().map(|computation| computation.len()).sum();
        Self {
            is_from_jax: module.name.starts_with(b"jit_"),
            module: Module::default(),
            callees: FxHashMap::default(),
            locations,
            names: FxHashMap::default(),
            budget,
        }
    }

    pub fn finish(self) -> Module {
        self.module
    }

    /// XLA lists a computation after those that it calls, and an instruction after its operands.
    pub fn add(&mut self, computation: HloComputationProto, is_entry: bool) -> Result<()> {
        let mut body = Body::new(&self.callees, &mut self.budget);
        for instruction in computation.instructions {
            let instruction: HloInstructionProto = decode(instruction)?;
            body.location = self.locations.of(&instruction);
            let name = self
                .names
                .entry(instruction.opcode.clone())
                .or_insert_with_key(|opcode| op_name(opcode));
            body.instruction(name.clone(), instruction)
                .map_err(|error| error.at(&body.location))?;
        }
        let root = body.defined(computation.root_id)?.0.clone();
        let result = root.ty.clone();
        let results = body.unpack(root);
        let is_numbered = body.parameters.keys().copied().eq(0..body.parameters.len() as i64);
        ensure!(is_numbered, "the parameters of {} are not numbered from 0", computation.name);
        let (arguments, mut ports): (Vec<_>, Vec<_>) = body.parameters.into_values().unzip();
        if is_entry && self.is_from_jax {
            parameters::mark_hoisted(&arguments, &mut ports);
        }
        let parameters = arguments.iter().map(|argument| argument.ty.clone()).collect();
        let name: Arc<str> = if is_entry {
            "main".into()
        } else {
            format!("{}#{}", computation.name, computation.id).into()
        };
        self.module.add(Function {
            name: name.clone(),
            is_public: is_entry,
            arguments: ports,
            results: vec![Port::default(); results.len()],
            body: Region { arguments, ops: body.ops, results },
            value_count: body.value_count,
            location: body.location,
        })?;
        self.callees.insert(computation.id, Callee { name, parameters, result });
        Ok(())
    }
}

fn op_name(opcode: &str) -> Arc<str> {
    match opcode {
        "broadcast" => "broadcast_in_dim".into(),
        "dot" => "dot_general".into(),
        "fusion" => "call".into(),
        "opt-barrier" => "optimization_barrier".into(),
        _ => normalize::op_name(&opcode.replace('-', "_")).into(),
    }
}

fn entry(key: &str, value: Attribute) -> Entries {
    vec![(key.into(), value)]
}

fn parts(ty: &Type) -> &[Type] {
    if let Type::Tuple(parts) = ty { parts } else { std::slice::from_ref(ty) }
}

struct Body<'a> {
    budget: &'a mut usize,
    callees: &'a FxHashMap<i64, Callee>,
    ops: Vec<Op>,
    value_count: usize,
    /// By instruction id, with the order of its axes in memory.
    values: FxHashMap<i64, (Value, Option<Permutation>)>,
    parameters: BTreeMap<i64, (Value, Port)>,
    /// Of the instruction being read.
    location: Location,
}

impl<'a> Body<'a> {
    fn new(callees: &'a FxHashMap<i64, Callee>, budget: &'a mut usize) -> Self {
        let (values, parameters) = Default::default();
        Self {
            budget,
            callees,
            ops: Vec::new(),
            value_count: 0,
            values,
            parameters,
            location: Location::default(),
        }
    }

    fn defined(&self, id: i64) -> Result<&(Value, Option<Permutation>)> {
        self.values
            .get(&id)
            .ok_or_else(|| invalid!("instruction {id} is used before it is defined"))
    }

    fn new_value(&mut self, ty: Type) -> Value {
        self.value_count += 1;
        Value { id: self.value_count - 1, ty }
    }

    fn push(
        &mut self,
        name: Arc<str>,
        operands: Vec<Value>,
        attributes: Entries,
        regions: Vec<Region>,
        types: &[Type],
    ) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|ty| self.new_value(ty.clone())).collect();
        let (attributes, location) = (attributes.into_iter().collect(), self.location.clone());
        self.ops.push(Op {
            name,
            operands,
            results: results.clone(),
            attributes,
            regions,
            location,
        });
        results
    }

    fn simple(&mut self, name: &str, operands: Vec<Value>, attributes: Entries, ty: Type) -> Value {
        self.push(name.into(), operands, attributes, Vec::new(), &[ty]).swap_remove(0)
    }

    /// One value of type `ty` from the values of its [`parts`].
    fn pack(&mut self, mut values: Vec<Value>, ty: Type) -> Value {
        match ty {
            Type::Tuple(_) => self.simple("tuple", values, Vec::new(), ty),
            _ => values.swap_remove(0),
        }
    }

    fn unpack(&mut self, value: Value) -> Vec<Value> {
        let Type::Tuple(parts) = &value.ty else { return vec![value] };
        let part = |(index, ty): (usize, &Type)| {
            let index = entry("index", Attribute::Int(index as i64));
            self.simple("get_tuple_element", vec![value.clone()], index, ty.clone())
        };
        parts.iter().enumerate().map(part).collect()
    }

    fn instruction(&mut self, name: Arc<str>, mut instruction: HloInstructionProto) -> Result<()> {
        let shape =
            instruction.shape.take().ok_or_else(|| invalid!("an instruction has no shape"))?;
        let (id, ty) = (instruction.id, literal::ty(&shape)?);
        let first_operand =
            || self.defined(instruction.operand_ids.first().copied().unwrap_or(-1)).cloned();
        let value = match &*name {
            "parameter" => {
                let (value, port) = (
                    self.new_value(ty),
                    Port { name: parameters::name(&instruction), ..Port::default() },
                );
                let repeated =
                    self.parameters.insert(instruction.parameter_number, (value.clone(), port));
                ensure!(repeated.is_none(), "two parameters have the same number");
                value
            }
            "constant" => self.constant(instruction.literal.unwrap_or_default(), 0)?,
            "bitcast" => self.bitcast(first_operand()?, &shape)?,
            "add_dependency" | "domain" => first_operand()?.0,
            _ => self.operation(name, instruction, ty)?,
        };
        self.values.insert(id, (value, literal::memory_order(&shape)?));
        Ok(())
    }

    fn operation(
        &mut self,
        mut name: Arc<str>,
        instruction: HloInstructionProto,
        ty: Type,
    ) -> Result<Value> {
        let operand = |&id| Ok(self.defined(id)?.0.clone());
        let mut operands: Vec<Value> =
            instruction.operand_ids.iter().map(operand).collect::<Result<_>>()?;
        let callee = |id| {
            self.callees
                .get(id)
                .ok_or_else(|| invalid!("computation {id} is called before it is defined"))
        };
        let callees: Vec<&Callee> =
            instruction.called_computation_ids.iter().map(callee).collect::<Result<_>>()?;
        if !matches!(&*name, "call" | "custom_call") {
            let size = |callee: &&Callee| callee.parameters.len() + parts(&callee.result).len();
            let left = self.budget.checked_sub(callees.iter().map(size).sum());
            *self.budget =
                left.ok_or_else(|| invalid!("the HLO module claims more than its size can hold"))?;
        }
        if instruction.is_composite {
            name = "composite".into();
        }
        let mut attributes = attributes::of(&name, instruction)?;
        let mut regions = Vec::new();
        let mut names = callees.iter().map(|callee| Attribute::String(callee.name.clone()));
        match &*name {
            "call" => attributes.extend(names.next().map(|name| ("callee".into(), name))),
            "composite" => {
                attributes.extend(names.next().map(|name| ("decomposition".into(), name)))
            }
            "custom_call" => {
                attributes.push(("called_computations".into(), Attribute::List(names.collect())))
            }
            "conditional" => {
                ensure!(
                    operands.len() == callees.len() + 1,
                    "a conditional needs an operand for each branch"
                );
                let branches = callees.iter().zip(operands.split_off(1));
                regions = branches
                    .map(|(callee, operand)| self.region(callee, Some(operand), false))
                    .collect();
                let is_if = operands[0].ty.as_tensor()?.element == Element::Plain(DType::Bool);
                name = if is_if { "if" } else { "case" }.into();
            }
            // HLO has the body before the condition.
            "while" => {
                regions =
                    callees.iter().rev().map(|callee| self.region(callee, None, true)).collect()
            }
            "rng" => {
                let sizes =
                    ty.as_tensor()?.sizes().ok_or_else(|| invalid!("rng has a dynamic shape"))?;
                let sizes =
                    Tensor::new(&[sizes.len()], sizes.iter().map(|&size| size as i64).collect());
                let ty = Type::tensor(Element::Plain(DType::I64), Some(vec![Some(sizes.len())]));
                operands.push(self.simple(
                    "constant",
                    Vec::new(),
                    entry("value", Attribute::Elements(sizes.into())),
                    ty,
                ));
            }
            _ => regions = callees.iter().map(|callee| self.region(callee, None, false)).collect(),
        }
        if matches!(&*name, "tuple" | "get_tuple_element" | "while" | "optimization_barrier") {
            return Ok(self.push(name, operands, attributes, regions, &[ty]).swap_remove(0));
        }
        let results = self.push(name, operands, attributes, regions, parts(&ty));
        Ok(self.pack(results, ty))
    }

    /// A region that calls `callee` on `captured`, or else on arguments of its own.
    fn region(&mut self, callee: &Callee, captured: Option<Value>, packs_results: bool) -> Region {
        let outer_ops = mem::take(&mut self.ops);
        let types = if captured.is_some() { &[][..] } else { &callee.parameters };
        let arguments: Vec<_> = types.iter().map(|ty| self.new_value(ty.clone())).collect();
        let operands = arguments.iter().cloned().chain(captured).collect();
        let attributes = entry("callee", Attribute::String(callee.name.clone()));
        let mut results =
            self.push("call".into(), operands, attributes, Vec::new(), parts(&callee.result));
        if packs_results {
            results = vec![self.pack(results, callee.result.clone())];
        }
        Region { arguments, ops: mem::replace(&mut self.ops, outer_ops), results }
    }

    fn constant(&mut self, literal: LiteralProto, depth: usize) -> Result<Value> {
        let ty = literal::ty(literal::shape_of(&literal)?)?;
        if !matches!(ty, Type::Tuple(_)) {
            return Ok(self.simple(
                "constant",
                Vec::new(),
                entry("value", literal::value(literal)?),
                ty,
            ));
        }
        if depth == MAX_DEPTH {
            return Err(too_deep());
        }
        let parts =
            literal.tuple_literals.into_iter().map(|part| self.constant(decode(part)?, depth + 1));
        let parts = parts.collect::<Result<_>>()?;
        Ok(self.pack(parts, ty))
    }

    /// The same memory under another shape and layout.
    fn bitcast(
        &mut self,
        (mut value, order): (Value, Option<Permutation>),
        shape: &ShapeProto,
    ) -> Result<Value> {
        if let Some(order) = order {
            value = self.transpose(value, &order)?;
        }
        let (ty, order) = (literal::ty(shape)?, literal::memory_order(shape)?);
        let (source, target) = (value.ty.as_tensor()?.clone(), ty.as_tensor()?);
        let in_memory = target
            .shape
            .as_ref()
            .map(|sizes| order.as_ref().map_or(sizes.clone(), |order| order.apply(sizes)));
        if source.element != target.element {
            let ty = Type::tensor(target.element.clone(), source.shape);
            value = self.simple("bitcast_convert", vec![value], Vec::new(), ty);
        }
        value = self.simple(
            "reshape",
            vec![value],
            Vec::new(),
            Type::tensor(target.element.clone(), in_memory),
        );
        match order {
            Some(order) => self.transpose(value, &order.inverse()),
            None => Ok(value),
        }
    }

    fn transpose(&mut self, value: Value, order: &Permutation) -> Result<Value> {
        let source = value.ty.as_tensor()?;
        let sizes = source.shape.as_ref().filter(|sizes| sizes.len() == order.len());
        let sizes = sizes.ok_or_else(|| invalid!("a layout does not fit {source}"))?;
        let ty = Type::tensor(source.element.clone(), Some(order.apply(sizes)));
        let axes = Attribute::from_ints(order.iter().map(|&axis| axis as i64));
        Ok(self.simple("transpose", vec![value], entry("permutation", axes), ty))
    }
}
