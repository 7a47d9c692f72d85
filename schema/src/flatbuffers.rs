//! The `.tflite` and `jax.export` formats. `tools/flatbuffers` makes these modules from the `.fbs` files.
#![allow(clippy::all)]

#[rustfmt::skip]
pub mod tflite;

#[rustfmt::skip]
pub mod jax_export;
