//! Bytes to a program, recognised by content.

pub mod files;
pub mod mlir;
