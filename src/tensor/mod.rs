//! Element types, symbolic shapes, arrays in memory and constants that are not loaded yet.

mod array;
mod constant;
mod dim;
mod dtype;
mod shape;
mod transpose;

pub use array::{Element, Tensor};
pub use constant::Constant;
pub use dim::{Atom, Dim, Symbol};
pub use dtype::DType;
pub use shape::{MAX_RANK, Shape, Type, element_count, reshape_groups, reshape_operand};
pub use transpose::{Permutation, contiguous_strides};
