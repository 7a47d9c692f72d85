//! Formulas that several readers share, built from graph ops.

pub mod arrays;
pub mod einsum;
mod formula;
pub mod layers;
pub mod linalg;
pub mod matrices;
pub mod scatter;
pub mod sizes;
pub mod slicing;
pub mod special;
