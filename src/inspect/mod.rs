//! Describes a model.
