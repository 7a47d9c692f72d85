//! A legal graph to builtin operators.
