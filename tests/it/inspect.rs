//! The inspect command.
