//! Holds a model against its source.
