//! TensorFlow.

mod recorded;
