//! How long work tells whoever is watching. The library itself prints nothing.

use std::fmt::Display;

/// The steps of a conversion, in order.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Read,
    Simplify,
    Lower,
    Optimize,
    Quantize,
    Legalize,
    Emit,
}

/// Receives reports from any thread. `()` ignores them.
pub trait Progress: Sync {
    /// A task of `total` units begins, and the one before it is over.
    fn start(&self, _task: &str, _total: u64) {}

    fn advance(&self, _units: u64) {}

    /// Something that the user should know, though it does not stop the work.
    fn note(&self, _message: &str) {}

    /// A stage is over, and this is what it left.
    fn after(&self, _stage: Stage, _graph: &dyn Display) {}
}

impl Progress for () {}
