//! litert-torch's export directory: a module for each signature, and the weights that they share.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::files;
use super::interface::Interface;
use super::mlir::elements::{self, Storage};
use super::mlir::tree::Function;
use crate::error::{Location, Result, invalid};
use crate::tensor::{Constant, element_count};

pub const METADATA: &str = "weights_metadata.json";
const PARAMETERS: &str = "params.bin";

#[derive(Deserialize)]
struct Metadata {
    #[serde(deserialize_with = "in_order")]
    signatures: Vec<(String, Vec<Weight>)>,
    #[serde(default)]
    signature_inputs: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    signature_outputs: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Weight {
    arg_index: usize,
    offset: usize,
}

/// The first signature is the model's default, so their order matters.
fn in_order<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(String, Vec<Weight>)>, D::Error> {
    struct Entries;
    impl<'de> Visitor<'de> for Entries {
        type Value = Vec<(String, Vec<Weight>)>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("the weights of each signature")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    deserializer.deserialize_map(Entries)
}

pub struct ExportDir {
    folder: PathBuf,
    metadata: Metadata,
    parameters: Bytes,
}

impl ExportDir {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(METADATA);
        let text = files::text(files::map(&path)?);
        let metadata: Metadata = serde_json::from_slice(&text).map_err(|error| {
            let corrupt = || invalid!("the export's metadata is cut short or corrupt: {error}");
            super::foreign::damaged(&text)
                .unwrap_or_else(corrupt)
                .at(&Location::named(path.to_string_lossy()))
        })?;
        let has_weights = metadata.signatures.iter().any(|(_, weights)| !weights.is_empty());
        let parameters =
            if has_weights { files::map(&folder.join(PARAMETERS))? } else { Bytes::new() };
        if let Some(error) = super::foreign::damaged(&parameters).filter(|_| has_weights) {
            return Err(error.at(&Location::named(folder.join(PARAMETERS).to_string_lossy())));
        }
        Ok(Self { folder: folder.to_owned(), metadata, parameters })
    }

    pub fn keys(&self) -> Vec<&str> {
        self.metadata.signatures.iter().map(|(key, _)| key.as_str()).collect()
    }

    pub fn module_path(&self, key: &str) -> Result<PathBuf> {
        files::inside(&self.folder, &format!("{key}.mlirbc"))
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let modules = self.keys().into_iter().filter_map(|key| self.module_path(key).ok());
        let all =
            [METADATA, PARAMETERS].map(|name| self.folder.join(name)).into_iter().chain(modules);
        all.filter(|path| path.exists()).collect()
    }

    /// That of the signature at `index` among the keys, whose module's `main` is given.
    pub fn interface(&self, index: usize, main: &Function) -> Result<Interface> {
        let (key, weights) = &self.metadata.signatures[index];
        let names =
            |names: &BTreeMap<String, Vec<String>>| names.get(key).cloned().unwrap_or_default();
        let weight = |weight: &Weight| Ok((weight.arg_index, self.weight(weight, main)?));
        Ok(Interface {
            weights: weights.iter().map(weight).collect::<Result<_>>()?,
            input_names: names(&self.metadata.signature_inputs),
            output_names: names(&self.metadata.signature_outputs),
            ..Interface::default()
        })
    }

    fn weight(&self, &Weight { arg_index, offset }: &Weight, main: &Function) -> Result<Constant> {
        let argument = main.body.arguments.get(arg_index);
        let ty = argument
            .ok_or_else(|| invalid!("{METADATA} names argument {arg_index}, which main lacks"))?
            .ty
            .as_tensor()?;
        let (dtype, sizes) =
            (ty.dtype()?, ty.sizes().ok_or_else(|| invalid!("a weight has the type {ty}"))?);
        let length = element_count(&sizes)? * dtype.size();
        let data = self.parameters.get(offset..).and_then(|rest| rest.get(..length));
        let data = data.ok_or_else(|| {
            invalid!("{PARAMETERS} is cut short: it has no {ty} at byte {offset}")
        })?;
        elements::constant(dtype, &sizes, Storage::Raw(self.parameters.slice_ref(data)))
    }
}
