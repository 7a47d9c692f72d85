//! The verify command, and .tflite files as input.
