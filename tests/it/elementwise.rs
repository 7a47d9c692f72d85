//! Functions that have no builtin.
