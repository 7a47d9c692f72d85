//! Declarations of the parts of each wire format that `hlo2tflite` uses, and the code made from them.

pub mod flatbuffers;
pub mod protobuf;
