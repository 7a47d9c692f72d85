//! Variables. One that no signature assigns is a constant; the others become LiteRT variables.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::body::Node;
use super::bundle::Bundle;
use super::item::{Item, Items};
use super::ops::{self, Call};
use super::restore::Saved;
use super::walk::Importer;
use crate::compose::scatter::{Combine, scatter};
use crate::compose::slicing::gather_nd;
use crate::error::{Result, invalid, unsupported};
use crate::graph::{Value, Variable};
use crate::op::{Binary, Op};
use crate::tensor::{Constant, DType};

#[derive(Default)]
pub struct Variables<'a> {
    /// A SavedModel's `variables` folder.
    folder: Option<PathBuf>,
    bundle: Option<Bundle>,
    saved: HashMap<&'a str, Saved<'a>>,
    numbers: HashMap<&'a str, usize>,
    slots: Vec<Slot<'a>>,
    /// Those that are assigned.
    pub state: Vec<Variable>,
}

struct Slot<'a> {
    name: &'a str,
    may_change_shape: bool,
    initial: Option<Constant>,
    /// Its place in `state`.
    written: Option<usize>,
    /// No output can tell what it holds, so writes to it are dropped.
    is_idle: bool,
}

impl<'a> Variables<'a> {
    pub fn saved_in(folder: PathBuf, saved: HashMap<&'a str, Saved<'a>>) -> Self {
        Self { folder: Some(folder), saved, ..Self::default() }
    }

    pub fn written(&self) -> usize {
        self.state.len()
    }

    /// Makes constants of the state that is not `observed`.
    pub fn keep_only(&mut self, observed: &FxHashSet<usize>) {
        let all = std::mem::take(&mut self.state);
        for slot in &mut self.slots {
            let Some(place) = slot.written.take() else { continue };
            slot.is_idle = !observed.contains(&place);
            if !slot.is_idle {
                slot.written = Some(self.state.len());
                self.state.push(all[place].clone());
            }
        }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.bundle.iter().flat_map(|bundle| bundle.files.clone()).collect()
    }

    fn declare(&mut self, node: &Node<'a>) -> Result<usize> {
        let may_change_shape = node.attrs.shape("shape")?.is_none_or(|sizes| sizes.contains(&None));
        Ok(*self.numbers.entry(node.name).or_insert_with(|| {
            self.slots.push(Slot {
                name: node.name,
                may_change_shape,
                initial: None,
                written: None,
                is_idle: false,
            });
            self.slots.len() - 1
        }))
    }

    fn initial(&mut self, number: usize) -> Result<Constant> {
        let slot = &mut self.slots[number];
        if let Some(initial) = &slot.initial {
            return Ok(initial.clone());
        }
        let missing = invalid!("the variable {} has no saved value", slot.name);
        let Some(folder) = &self.folder else {
            return Err(missing.advise(
                "a GraphDef holds no variables: convert the SavedModel, or freeze the graph",
            ));
        };
        let saved = self.saved.get(slot.name).ok_or(missing)?;
        let bundle = match &mut self.bundle {
            Some(bundle) => bundle,
            none => none.insert(Bundle::open(folder)?),
        };
        let initial = bundle.tensor(saved.key, saved.part.as_ref());
        let initial =
            initial.map_err(|error| error.within(format_args!("the variable {}", slot.name)))?;
        Ok(slot.initial.insert(initial).clone())
    }
}

/// Whether an op changes the variable that is its first input. That includes those that are refused.
pub fn writes(op: &str) -> bool {
    let families = [
        "Assign",
        "Resource",
        "Scatter",
        "Apply",
        "SparseApply",
        "CountUpTo",
        "StridedSliceAssign",
        "Rng",
        "Stateful",
    ];
    families.iter().any(|family| op.starts_with(family))
        && !matches!(
            op,
            "ResourceGather"
                | "ResourceGatherNd"
                | "ScatterNd"
                | "ScatterNdNonAliasingAdd"
                | "StatefulPartitionedCall"
        )
}

/// How a write makes the new value from the old one and the op's other inputs.
#[derive(Clone, Copy)]
enum Write {
    Whole(Combine),
    Rows(Combine),
    Cells(Combine),
    Slice,
}

/// The ops that write and convert, by name.
static WRITES: LazyLock<HashMap<String, Write>> = LazyLock::new(|| {
    use Binary::{Add, Div, Max, Min, Mul, Sub};
    let named =
        [(Add, "Add"), (Sub, "Sub"), (Min, "Min"), (Max, "Max"), (Mul, "Mul"), (Div, "Div")];
    let named = named.map(|(binary, name)| (Combine::With(binary), name));
    let mut writes = HashMap::new();
    for (combine, name) in [(Combine::Replace, ""), named[0], named[1]] {
        writes.extend(
            ["", "VariableOp"].map(|end| (format!("Assign{name}{end}"), Write::Whole(combine))),
        );
    }
    for kind in ["", "Resource"] {
        writes.insert(format!("{kind}StridedSliceAssign"), Write::Slice);
        for (combine, name) in named.into_iter().chain([(Combine::Replace, "Update")]) {
            writes.insert(format!("{kind}Scatter{name}"), Write::Rows(combine));
            if !matches!(combine, Combine::With(Mul | Div)) {
                writes.insert(format!("{kind}ScatterNd{name}"), Write::Cells(combine));
            }
        }
    }
    writes
});

pub const READS: &[&str] = &[
    "VarHandleOp",
    "Variable",
    "VariableV2",
    "ReadVariableOp",
    "VariableShape",
    "ResourceGather",
    "ResourceGatherNd",
    "VarIsInitializedOp",
    "IsVariableInitialized",
];

pub fn write_names() -> impl Iterator<Item = String> {
    WRITES.keys().cloned()
}

fn write(op: &str) -> Option<Write> {
    WRITES.get(op).copied()
}

pub fn is_known(op: &str) -> bool {
    READS.contains(&op) || writes(op) && write(op).is_some()
}

impl<'a> Importer<'a, '_> {
    /// Reads a TensorFlow 1 variable, and leaves anything else as it is.
    pub fn dereference(&mut self, item: Item) -> Result<Item> {
        let Item::Reference(number) = item else { return Ok(item) };
        self.read(number).map(Item::Tensor)
    }

    fn read(&mut self, number: usize) -> Result<Value> {
        let initial = self.model.variables.initial(number)?;
        match self.model.variables.slots[number].written {
            Some(variable) => self.g.op(Op::ReadVariable { variable, ty: initial.ty() }, &[]),
            None => Ok(self.g.constant(initial)),
        }
    }

    fn assign(&mut self, number: usize, value: Value) -> Result<()> {
        let (g, variables) = (self.g, &mut self.model.variables);
        let initial = variables.initial(number)?;
        let (slot, ty) = (&mut variables.slots[number], initial.ty());
        if slot.is_idle {
            return Ok(());
        }
        if !g.ty(value).fits(&ty) || (slot.may_change_shape && *g.ty(value) != ty) {
            return Err(unsupported!(
                "the variable {} changes from {ty} to {}",
                slot.name,
                g.ty(value)
            ));
        }
        let variable = *slot.written.get_or_insert_with(|| {
            variables.state.push(Variable { name: slot.name.to_owned(), initial });
            variables.state.len() - 1
        });
        g.push(Op::AssignVariable { variable }, &[g.reshape(value, ty.shape)?], Vec::new())
            .map(drop)
    }

    pub fn run_on_variable(&mut self, node: &Node<'a>, inputs: &[Item]) -> Result<Items> {
        let g = self.g;
        let (number, others) = match (node.op, inputs) {
            ("VarHandleOp", _) => {
                return Ok(smallvec![Item::Resource(self.model.variables.declare(node)?)]);
            }
            ("Variable" | "VariableV2", _) => {
                return Ok(smallvec![Item::Reference(self.model.variables.declare(node)?)]);
            }
            (_, [Item::Resource(number) | Item::Reference(number), others @ ..]) => {
                (*number, others)
            }
            // Freezing leaves reads of what is now a constant.
            ("ReadVariableOp", [frozen @ Item::Tensor(_)]) => return Ok(smallvec![frozen.clone()]),
            _ => return Err(invalid!("its first input is not a variable")),
        };
        let others = self.tensors(others)?;
        let old = match (write(node.op), &others[..]) {
            (Some(Write::Whole(Combine::Replace)), &[new]) => new,
            _ => self.read(number)?,
        };
        let values = [vec![old], others].concat();
        let call: Call = self.call_of(node, &values);
        let Some(write) = write(node.op) else {
            return Ok(smallvec![Item::Tensor(match node.op {
                "ResourceGather" => ops::gather_at_batch(&call)?,
                "ResourceGatherNd" => gather_nd(g, old, call.input(1)?)?,
                "VariableShape" => ops::shape_of(&call, old)?,
                "ReadVariableOp" => old,
                _ => g.scalar(DType::Bool, 1.0),
            })]);
        };
        let new = match write {
            Write::Whole(combine) => combine.apply(g, old, call.input(1)?)?,
            Write::Rows(combine) => {
                let [_, rows, updates] = call.inputs()?;
                scatter(g, old, g.expand(rows, g.rank(rows))?, updates, combine)?
            }
            Write::Cells(combine) => scatter(g, old, call.input(1)?, call.input(2)?, combine)?,
            Write::Slice => ops::update_strided_slice(&call)?,
        };
        self.assign(number, new)?;
        Ok(smallvec![inputs[0].clone()])
    }
}
