//! TensorFlow's SavedModels and GraphDefs.
//!
//! `walk` visits the nodes that a signature needs and inlines functions as it goes. Each op's rule in
//! `ops` builds the graph's ops, and the graph infers shapes and folds shape arithmetic as it is built.

mod attrs;
mod body;
mod bundle;
mod control;
mod custom;
mod dilated;
mod frames;
mod graph_def;
mod item;
mod library;
mod lists;
mod observed;
mod ops;
mod ports;
mod restore;
mod saved_model;
mod signature;
mod text;
mod types;
mod variables;
mod walk;

use std::path::Path;

use bytes::Bytes;
use itertools::Itertools;
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};

use super::files;
use crate::error::{Result, invalid};
use crate::graph::Program;
use crate::options::Options;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    GraphDef,
    SavedModel,
}

/// Whether `data` starts as a GraphDef or a SavedModel does, binary or text.
pub fn recognises(data: &[u8]) -> bool {
    text_kind(data).or_else(|| binary_kind(data)).is_some()
}

/// Reads what `recognises` accepts. A SavedModel's variables are beside `path`.
pub fn read_file(path: &Path, data: Bytes, options: &Options) -> Result<Program> {
    if text_kind(&data).or_else(|| binary_kind(&data)) == Some(Kind::SavedModel) {
        let folder = path.parent().unwrap_or(Path::new(""));
        return saved_model::read(&decode(path, data, "SavedModel")?, folder, options);
    }
    graph_def::read(&decode(path, data, "GraphDef")?, options)
}

/// The names of the ops that convert, sorted.
pub fn supported_ops() -> Vec<String> {
    let listed = [walk::COPIES, walk::IDLE, control::OPS, variables::READS].concat();
    let names = listed.into_iter().chain(ops::names()).chain(lists::names()).map(String::from);
    names.chain(variables::write_names()).sorted().dedup().collect()
}

fn decode<M: Message + Default>(path: &Path, data: Bytes, message: &str) -> Result<M> {
    let file = files::label(path);
    let binary = match text_kind(&data) {
        Some(_) => text::to_binary(&data, &format!("tensorflow.{message}"), &file)?.into(),
        None => data,
    };
    M::decode(binary)
        .map_err(|error| invalid!("{file} is a {message} that is corrupt or cut short: {error}"))
}

fn text_kind(data: &[u8]) -> Option<Kind> {
    match text::first_field(data)? {
        "node" | "library" | "versions" => Some(Kind::GraphDef),
        "saved_model_schema_version" | "meta_graphs" => Some(Kind::SavedModel),
        _ => None,
    }
}

fn binary_kind(data: &[u8]) -> Option<Kind> {
    let mut top = fields(data);
    match top.next()? {
        (1, None) => matches!(top.next()?, (2, Some(_))).then_some(Kind::SavedModel),
        (1, Some(node)) => {
            // An HLO module also starts with two names, but goes on with computations and numbers.
            let is_name = |text: &[u8]| !text.is_empty() && !text.iter().any(u8::is_ascii_control);
            let fits = |(tag, value): (u32, Option<&[u8]>)| match tag {
                1..=3 => value.is_some_and(is_name),
                _ => tag <= 7 && value.is_some(),
            };
            let is_node = fields(node).any(|field| field.0 == 2) && fields(node).all(fits);
            is_node.then_some(Kind::GraphDef)
        }
        _ => None,
    }
}

/// A message's leading fields: each number, and the bytes of those that have a length, as far as they
/// are there.
fn fields(mut data: &[u8]) -> impl Iterator<Item = (u32, Option<&[u8]>)> {
    std::iter::from_fn(move || {
        let (tag, wire_type) = decode_key(&mut data).ok()?;
        let number = decode_varint(&mut data).ok()?;
        let length = number.min(data.len() as u64) as usize;
        let has_length = wire_type == WireType::LengthDelimited;
        Some((tag, if has_length { data.split_off(..length) } else { None }))
    })
}
