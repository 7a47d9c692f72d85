//! The `.tflite` format in memory, and what LiteRT needs of it.

mod delegates;
pub mod kernels;
mod model;
mod operation;
mod parse;
mod print;
mod releases;
mod version;

/// Option tables and their enums, such as `schema::Conv2DOptions` and `schema::Padding`.
pub use hlo2tflite_schema::flatbuffers::tflite as schema;
pub use model::{Model, Operator, Quantization, Signature, Subgraph, Tensor, dtype, tensor_type};
pub use operation::{Operation, Options, Table};
pub use parse::{is_tflite, parse};
pub use releases::first_runtime;
pub use schema::{BuiltinOperator as Code, TensorType};
pub use version::Requirement;

/// Bytes 4 to 8 of every file.
pub const IDENTIFIER: &[u8; 4] = b"TFL3";
