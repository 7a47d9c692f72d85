//! The `.tflite` format in memory.
