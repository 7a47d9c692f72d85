//! The printed graph after each stage.
