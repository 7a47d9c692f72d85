//! MLIR bytecode: VHLO portable artifacts, and StableHLO as any MLIR tool writes it.

mod attribute;
mod ir;
mod location;
mod reader;
mod slots;
mod tables;
mod types;

use bytes::Bytes;

use super::tree::Module;
use crate::error::{Location, Result, ensure, unsupported};
use reader::Reader;
use tables::Tables;

pub const MAGIC: &[u8] = b"ML\xefR";

/// The versions of the container that added each feature.
mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const NESTED_SECTIONS: u64 = 2;
    pub const USE_LIST_ORDERS: u64 = 3;
    pub const OPTIONAL_ARGUMENT_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const LATEST: u64 = 6;
}

/// The newest StableHLO release whose ops are all in [`slots`].
const KNOWN_RELEASE: [u32; 2] = [1, 27];

/// `file` names the input in locations.
pub fn parse(source: &Bytes, file: &str) -> Result<Module> {
    let place = Location { file: Some(file.into()), ..Location::default() };
    read(source, &place).map_err(|error| error.at(&place))
}

fn read(source: &Bytes, place: &Location) -> Result<Module> {
    let mut reader = Reader::new(source);
    ensure!(reader.take(MAGIC.len())?.rest() == MAGIC, "this is not MLIR bytecode");
    let version = reader.varint()?;
    let advice = advice_if_newer(&String::from_utf8_lossy(reader.until_nul()?));
    if version > since::LATEST {
        return Err(unsupported!(
            "version {version} of MLIR bytecode is newer than this converter"
        )
        .advise(advice.unwrap_or_else(|| "save the module as text".into())));
    }
    let (tables, ops) = Tables::read(source, version, reader)?;
    let mut module = ir::read(tables, ops, place).map_err(|error| match &advice {
        Some(advice) => error.advise(advice),
        None => error,
    })?;
    module.advice = advice;
    Ok(module)
}

/// How to write an artifact for a release that we know, if `producer` is a later one.
fn advice_if_newer(producer: &str) -> Option<String> {
    let release = producer.strip_prefix("StableHLO_v")?;
    let numbers: Vec<u32> =
        release.split('.').map_while(|part| part.parse().ok()).take(2).collect();
    let [major, minor] = KNOWN_RELEASE;
    (numbers[..] > KNOWN_RELEASE[..]).then(|| {
        format!(
            "the file was written for StableHLO {release}, and this converter knows {major}.{minor}; \
             export for that version:\n\
             from jaxlib.mlir.dialects import stablehlo\n\
             stablehlo.serialize_portable_artifact_str(exported.mlir_module(), \"{major}.{minor}.0\")"
        )
    })
}
