//! Converts StableHLO, XLA HLO and TensorFlow graphs to `.tflite`.

pub mod cli;
pub mod compose;
pub mod compute;
pub mod convert;
pub mod emit;
pub mod error;
pub mod eval;
pub mod graph;
pub mod inspect;
pub mod legalize;
pub mod lower;
pub mod op;
pub mod optimize;
pub mod options;
pub mod progress;
pub mod quantize;
pub mod read;
pub mod simplify;
pub mod summary;
pub mod supported;
pub mod tensor;
pub mod tflite;
pub mod verify;
pub mod write;

pub use convert::{compile, convert, convert_bytes};
pub use error::{Error, Result};
pub use options::Options;
pub use summary::Summary;
