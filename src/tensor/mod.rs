//! Element types, symbolic shapes, arrays in memory and constants that are not loaded yet.

mod array;
mod constant;
mod dim;
mod dtype;
mod identity;
pub mod mapped;
mod shape;
mod slabs;
mod tiles;
mod transpose;

pub use array::{Element, Tensor};
pub use constant::Constant;
pub use dim::{Atom, Dim, Symbol};
pub use dtype::DType;
pub use identity::{Identities, Identity};
pub use shape::{MAX_RANK, Shape, Type, element_count, reshape_groups, reshape_operand};
pub use slabs::Slabs;
pub use transpose::{Permutation, contiguous_strides};
