//! How a function of a module becomes a signature of the model.

use super::tree::{Function, TensorType};
use crate::tensor::{Constant, Shape};

/// What the importer needs to know beyond the module.
#[derive(Debug)]
pub struct Entry<'a> {
    /// The signature's key.
    pub key: String,
    pub function: &'a Function,
    /// The signature's inputs, in order. Some may be unused.
    pub inputs: Vec<Input>,
    /// One for each of the function's arguments.
    pub arguments: Vec<Argument>,
    /// One for each tensor among the function's results, with tuples flattened and tokens left out.
    pub output_names: Vec<String>,
}

#[derive(Debug)]
pub struct Input {
    pub name: String,
    /// The type as declared.
    pub ty: TensorType,
    /// The shape to use: pinned sizes are in, and sizes known to be equal share a symbol.
    pub shape: Shape,
}

#[derive(Debug)]
pub enum Argument {
    /// A position in [`Entry::inputs`].
    Input(usize),
    /// A weight, or the index of the platform.
    Constant(Constant),
    Tuple(Vec<Argument>),
    Token,
}
