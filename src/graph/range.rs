//! The range of each integer value.
