//! Idioms.
