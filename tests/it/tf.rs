//! TensorFlow.
