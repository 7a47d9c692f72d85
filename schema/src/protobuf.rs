//! The XLA and TensorFlow formats.
