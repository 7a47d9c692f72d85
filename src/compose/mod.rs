//! Formulas that several readers share, built from graph ops.

mod formula;
pub mod linalg;
pub mod special;
