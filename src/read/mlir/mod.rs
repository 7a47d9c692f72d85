//! StableHLO and its relatives, as MLIR text and bytecode.

pub mod bytecode;
pub(super) mod elements;
pub mod entry;
pub mod import;
pub(super) mod normalize;
pub mod text;
pub mod tree;

use bytes::Bytes;

use crate::error::{Error, Result, invalid};

pub(super) fn too_deep() -> Error {
    invalid!("the module nests deeper than the limit of {} levels", tree::MAX_DEPTH)
}

/// Parses text or bytecode. `file` names the input in locations.
pub fn parse(data: Bytes, file: &str) -> Result<tree::Module> {
    match data.starts_with(bytecode::MAGIC) {
        true => bytecode::parse(&data, file),
        false => text::parse(&super::files::text(data), file),
    }
}
