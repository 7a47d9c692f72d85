//! A SavedModel's graphs and signatures.

use std::path::Path;
use std::rc::Rc;

use hlo2tflite_schema::protobuf::tensorflow::{
    MetaGraph, SavedModel, TensorInfo, meta_graph, signature::Port,
};
use itertools::Itertools;

use super::body::{Body, Edge};
use super::library::Library;
use super::signature::{self, Input, Signature};
use super::variables::Variables;
use super::walk::Model;
use super::{graph_def, restore, types};
use crate::error::{Error, Refusals, Result, ensure, invalid, unsupported};
use crate::graph::{Function, Program};
use crate::options::Options;

pub fn read(saved: &SavedModel, folder: &Path, options: &Options) -> Result<Program> {
    let meta = choose_graph(saved, &options.tags)?;
    let graph = meta.graph_def.as_ref().ok_or_else(|| invalid!("the SavedModel has no graph"))?;
    let declared = meta.meta_info_def.as_ref().and_then(|info| info.stripped_op_list.as_ref());
    let mut library = Library::new(graph, declared.map_or(&[], |list| &list.op));
    let body = Rc::new(Body::of_graph(&graph.node)?);
    let saved = match &meta.saver_def {
        Some(saver) if !saver.restore_op_name.is_empty() => {
            restore::saved_variables(&body, &saver.restore_op_name, &mut library)?
        }
        _ => Default::default(),
    };
    let variables = Variables::saved_in(folder.join("variables"), saved);
    let mut model = Model { library, variables, options, notes: Vec::new() };
    let mut signatures = Vec::new();
    if options.inputs.is_empty() && options.outputs.is_empty() {
        let mut refusals = Refusals::default();
        for named in choose_signatures(meta, &options.signatures)? {
            let read = read_signature(&body, named)
                .map_err(|e| e.within(format_args!("the signature {}", named.key)));
            signatures.extend(refusals.absorb(read)?);
        }
        refusals.finish()?;
    } else {
        signatures.push(graph_def::choose_nodes(&mut model, &body)?);
    }
    signature::program(model, &body, &signatures)
}

fn choose_graph<'a>(saved: &'a SavedModel, wanted: &[String]) -> Result<&'a MetaGraph> {
    let tags = |meta: &MetaGraph| {
        meta.meta_info_def.iter().flat_map(|info| &info.tags).sorted().dedup().join(",")
    };
    let asked =
        if wanted.is_empty() { "serve".into() } else { wanted.iter().sorted().dedup().join(",") };
    match &saved.meta_graphs[..] {
        [] => Err(invalid!("the SavedModel has no graph")),
        [only] if wanted.is_empty() => Ok(only),
        all => all.iter().find(|meta| tags(meta) == asked).ok_or_else(|| {
            let offered = all.iter().map(tags).join(" or ");
            Error::Usage(format!(
                "the SavedModel has no graph tagged {asked}; --tags can be {offered}"
            ))
        }),
    }
}

/// Those asked for, or all with the default one first.
fn choose_signatures<'a>(
    meta: &'a MetaGraph,
    keys: &[String],
) -> Result<Vec<&'a meta_graph::NamedSignature>> {
    let all = (meta.signature_def.iter())
        .filter(|named| !named.key.starts_with("__saved_model_"))
        .sorted_by_key(|named| (named.key != Function::DEFAULT_KEY, &named.key))
        .dedup_by(|a, b| a.key == b.key)
        .collect_vec();
    if all.is_empty() {
        return Err(invalid!("the SavedModel has no signatures").advise(
            "save it with one: tf.saved_model.save(model, folder, signatures=function.get_concrete_function(spec))",
        ));
    }
    let find = |key: &String| {
        all.iter().copied().find(|named| named.key == *key).ok_or_else(|| {
            let offered = all.iter().map(|named| &named.key).join(", ");
            Error::Usage(format!("the SavedModel has no signature {key}; it has {offered}"))
        })
    };
    if keys.is_empty() { Ok(all) } else { keys.iter().unique().map(find).collect() }
}

fn read_signature(body: &Body, named: &meta_graph::NamedSignature) -> Result<Signature> {
    let signature = named.value.as_ref().ok_or_else(|| invalid!("it is empty"))?;
    let input = |(name, edge, info): (String, Edge, &TensorInfo)| {
        let dtype = types::dtype(info.dtype)
            .map_err(|error| error.within(format_args!("the input {name}")))?;
        let sizes = info
            .tensor_shape
            .as_ref()
            .map_or_else(|| graph_def::placeholder_sizes(&body.nodes[edge.node]), types::sizes);
        Ok::<_, Error>(Input { name, edge, dtype, sizes })
    };
    let inputs: Vec<Input> =
        ports(body, &signature.inputs)?.into_iter().map(input).try_collect()?;
    ensure!(inputs.iter().map(|input| input.edge).all_unique(), "two inputs are one tensor");
    let outputs =
        ports(body, &signature.outputs)?.into_iter().map(|port| (port.0, port.1)).collect();
    Ok(Signature { key: named.key.clone(), inputs, outputs })
}

/// A signature's maps have no order, so they are sorted by name, with `output_2` before `output_10`.
fn ports<'a>(body: &Body, ports: &'a [Port]) -> Result<Vec<(String, Edge, &'a TensorInfo)>> {
    let order = |port: &&'a Port| {
        let stem = port.key.trim_end_matches(|c: char| c.is_ascii_digit());
        (stem, port.key.len(), &port.key)
    };
    let resolve = |port: &'a Port| {
        let info = port.value.as_ref().filter(|info| !info.name.is_empty());
        let info = info.ok_or_else(|| unsupported!("{} is a sparse or ragged tensor", port.key))?;
        Ok((port.key.clone(), body.tensor(&info.name)?, info))
    };
    ports.iter().sorted_by_key(order).dedup_by(|a, b| a.key == b.key).map(resolve).collect()
}
