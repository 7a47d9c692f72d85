//! One op on tensors.
