//! General ops to the shapes that kernels take.

pub mod elementwise;
