//! A signature's inputs, outputs and bound weights, from the module and what came with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::mlir::entry::{Argument, Entry, Input};
use super::mlir::tree::{Attribute, Function, Module, Port, TensorType, Type};
use super::pinning::Pins;
use super::weights::Weights;
use crate::error::{Error, Result, ensure, invalid, unsupported};
use crate::tensor::{Constant, Dim, Shape, Tensor};

/// The most values, tuples' parts included, that a signature takes or gives.
const MAX_VALUES: usize = 1 << 20;

/// A longer name of an input or output is replaced. Many can share one, and each would get a copy.
const MAX_NAME: usize = 1024;

/// What a container says about the function that it holds. All of it is optional.
#[derive(Default)]
pub struct Interface {
    /// The position of the CPU among the platforms.
    pub platform: Option<usize>,
    /// The arguments of the user's function, of which the module may take only some.
    pub arguments: Vec<Declared>,
    /// By the position of the module's argument.
    pub weights: BTreeMap<usize, Constant>,
    pub input_names: Vec<String>,
    pub output_names: Vec<String>,
}

pub struct Declared {
    pub ty: TensorType,
    pub shape: Shape,
    pub is_kept: bool,
}

/// A tensor that the user's function takes.
struct Leaf {
    name: Option<Arc<str>>,
    ty: TensorType,
    shape: Option<Shape>,
    value: Option<Constant>,
    /// A constant that JAX turned into an argument.
    is_hoisted: bool,
    is_kept: bool,
}

/// Makes the entries of one conversion.
pub struct Binder<'a> {
    pub pins: Pins<'a>,
    pub weights: Option<Weights>,
    pub notes: Vec<String>,
}

impl Binder<'_> {
    pub fn entry<'m>(
        &mut self,
        key: &str,
        module: &Module,
        function: &'m Function,
        interface: Interface,
    ) -> Result<Entry<'m>> {
        let (mut leaves, mut arguments, mut budget) = (Vec::new(), Vec::new(), MAX_VALUES);
        let names = argument_names(module, function);
        for (position, (value, port)) in
            function.body.arguments.iter().zip(&function.arguments).enumerate()
        {
            if matches!(port.attributes.string("jax.global_constant"), Ok("_platform_index")) {
                arguments.push(self.platform_index(interface.platform, value.ty.as_tensor()?)?);
                continue;
            }
            let is_hoisted = port.attributes.flag("jax.const")?;
            arguments.push(flatten(&value.ty, &mut budget, &mut |ty| {
                let name = names[position].clone().filter(|_| matches!(value.ty, Type::Tensor(_)));
                let (shape, value) =
                    (ty.fresh_shape().ok(), interface.weights.get(&position).cloned());
                leaves.push(Leaf { name, ty: ty.clone(), shape, value, is_hoisted, is_kept: true });
                leaves.len() - 1
            })?);
        }
        let mut leaves = with_declared(leaves, interface.arguments);
        self.bind_weights(&mut leaves)?;

        let (mut inputs, mut bound, mut taken) = (Vec::new(), Vec::new(), Names::default());
        let mut pinned = FxHashMap::default();
        for leaf in leaves {
            let position = inputs.len();
            if leaf.is_kept {
                bound
                    .push(leaf.value.clone().map_or(Argument::Input(position), Argument::Constant));
            }
            if leaf.value.is_none() {
                let given = interface
                    .input_names
                    .get(position)
                    .map(String::as_str)
                    .or(leaf.name.as_deref());
                inputs.push(self.input(
                    position,
                    taken.claim(given, "args", position),
                    leaf,
                    &mut pinned,
                )?);
            }
        }
        for dim in inputs.iter_mut().flat_map(|input| &mut input.shape) {
            *dim = pinned.get(dim).unwrap_or(dim).clone();
        }
        let mut bound = bound.into_iter();
        arguments.iter_mut().for_each(|argument| fill(argument, &mut bound));
        let output_names = output_names(function, &interface.output_names)?;
        Ok(Entry { key: key.to_owned(), function, inputs, arguments, output_names })
    }

    fn platform_index(&mut self, cpu: Option<usize>, ty: &TensorType) -> Result<Argument> {
        if cpu.is_none() {
            self.notes.push(
                "the module serves several platforms and names no CPU, so the first was taken"
                    .into(),
            );
        }
        Ok(Argument::Constant(
            Tensor::from_i64s(ty.dtype()?, &[], [cpu.unwrap_or(0) as i64]).into(),
        ))
    }

    fn bind_weights(&self, leaves: &mut [Leaf]) -> Result<()> {
        if let Some(weights) = &self.weights {
            let parameters: Vec<_> =
                leaves.iter().map(|leaf| (leaf.name.as_deref(), &leaf.ty)).collect();
            let values = weights.bind(&parameters)?;
            for (leaf, value) in leaves.iter_mut().zip(values).filter(|(_, value)| value.is_some())
            {
                leaf.value = value;
            }
        }
        match leaves.iter().filter(|leaf| leaf.is_hoisted && leaf.value.is_none()).count() {
            0 => Ok(()),
            count => Err(invalid!("JAX left the data of {count} of the module's constants  out of it, as arguments (jax.const)").advise(
                "export it whole with jax.export.export(jax.jit(f))(*args).serialize(),\n\
                 or call jax.config.update('jax_embedded_constants_max_bytes', -1) before lowering,\n\
                 or give the arrays with --weights FILE",
            )),
        }
    }

    /// Adds the sizes that the user gave to symbols to `pinned`.
    fn input(
        &mut self,
        position: usize,
        name: String,
        leaf: Leaf,
        pinned: &mut FxHashMap<Dim, Dim>,
    ) -> Result<Input> {
        let shape = self.pins.apply(position, &name, leaf.shape.clone())?.ok_or_else(|| {
            unsupported!("the input {name} has no known rank")
                .advise(format!("give it with --input-shape {name}=SIZES"))
        })?;
        for (symbol, size) in
            leaf.shape.into_iter().flatten().zip(&shape).filter(|(old, new)| old != *new)
        {
            if let Some(other) = pinned.insert(symbol, size.clone()).filter(|other| other != size) {
                return Err(Error::Usage(format!(
                    "--input-shape gives {other} and {size} to sizes that must be equal"
                )));
            }
        }
        Ok(Input { name, ty: leaf.ty, shape })
    }
}

/// An export with symbolic sizes names the arguments in the function that `main` wraps.
fn argument_names(module: &Module, function: &Function) -> Vec<Option<Arc<str>>> {
    let wrapped =
        module.function("_wrapped_jax_export_main").ok().filter(|_| &*function.name == "main");
    let mut inner = wrapped.into_iter().flat_map(|wrapped| wrapped.arguments.iter().rev());
    let name = |port: &Port| label(port, "jax.arg_info").or_else(|| port.name.clone());
    let mut names: Vec<_> = function
        .arguments
        .iter()
        .rev()
        .map(|port| inner.next().and_then(name).or_else(|| name(port)))
        .collect();
    names.reverse();
    names
}

/// The name in JAX's attribute `key`, or in TensorFlow's.
fn label(port: &Port, key: &str) -> Option<Arc<str>> {
    let path = port.attributes.list("tf_saved_model.index_path").unwrap_or_default();
    match port.attributes.get(key).or(path.last()) {
        Some(Attribute::String(name)) => Some(name.clone()),
        _ => None,
    }
}

/// The structure of `ty`, with the number that `leaf` gives to each tensor.
fn flatten(
    ty: &Type,
    budget: &mut usize,
    leaf: &mut impl FnMut(&TensorType) -> usize,
) -> Result<Argument> {
    ensure!(*budget > 0, "a signature has more values than the limit of {MAX_VALUES}");
    *budget -= 1;
    Ok(match ty {
        Type::Token => Argument::Token,
        Type::Tuple(parts) => Argument::Tuple(
            parts.iter().map(|part| flatten(part, budget, leaf)).collect::<Result<_>>()?,
        ),
        _ => Argument::Input(leaf(ty.as_tensor()?)),
    })
}

/// Replaces each tensor in `argument` with the next of `bound`.
fn fill(argument: &mut Argument, bound: &mut impl Iterator<Item = Argument>) {
    match argument {
        Argument::Tuple(parts) => parts.iter_mut().for_each(|part| fill(part, bound)),
        Argument::Input(_) => *argument = bound.next().unwrap_or(Argument::Token),
        Argument::Constant(_) | Argument::Token => {}
    }
}

/// Puts back the arguments that the module leaves out, and gives the others their symbols.
fn with_declared(mut leaves: Vec<Leaf>, declared: Vec<Declared>) -> Vec<Leaf> {
    let kept = declared.iter().filter(|argument| argument.is_kept).count();
    let Some(first) = leaves.len().checked_sub(kept) else { return leaves };
    let mut own = leaves.split_off(first).into_iter();
    for Declared { ty, shape, is_kept } in declared {
        leaves.push(match is_kept.then(|| own.next()).flatten() {
            Some(leaf) if leaf.ty.shape == ty.shape => Leaf { shape: Some(shape), ..leaf },
            Some(leaf) => leaf,
            None => {
                Leaf { name: None, ty, shape: Some(shape), value: None, is_hoisted: false, is_kept }
            }
        });
    }
    leaves
}

fn output_names(function: &Function, given: &[String]) -> Result<Vec<String>> {
    let (mut names, mut taken, mut budget) = (Vec::new(), Names::default(), MAX_VALUES);
    for (value, port) in function.body.results.iter().zip(&function.results) {
        let own = label(port, "jax.result_info");
        flatten(&value.ty, &mut budget, &mut |_| {
            let name = given.get(names.len()).map(String::as_str).or(own.as_deref());
            names.push(taken.claim(name, "output", names.len()));
            names.len()
        })?;
    }
    Ok(names)
}

#[derive(Default)]
struct Names(FxHashSet<String>);

impl Names {
    /// The `given` name, or else `stem_position`, made unlike those before it.
    fn claim(&mut self, given: Option<&str>, stem: &str, position: usize) -> String {
        let mut name = given
            .filter(|name| (1..=MAX_NAME).contains(&name.len()))
            .map_or_else(|| format!("{stem}_{position}"), str::to_owned);
        while !self.0.insert(name.clone()) {
            name = format!("{name}_{position}");
        }
        name
    }
}
