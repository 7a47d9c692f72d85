//! Writes a model.
