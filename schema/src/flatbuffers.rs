//! The `.tflite` and `jax.export` formats.
