//! Converts StableHLO, XLA HLO and TensorFlow graphs to `.tflite`.
