//! A frozen graph, which has no signature: the user names its inputs and outputs, or they are guessed.

use std::rc::Rc;

use hlo2tflite_schema::protobuf::tensorflow::GraphDef;
use itertools::Itertools;

use super::body::{Body, Edge, Node};
use super::library::Library;
use super::signature::{self, Input, Signature};
use super::variables::Variables;
use super::walk::{Importer, Model, Scope};
use super::{item::Item, types};
use crate::error::{Error, Result, ensure, invalid};
use crate::graph::{Function, Graph, Program};
use crate::options::Options;
use crate::tensor::{DType, Dim, Type};

pub fn read(graph: &GraphDef, options: &Options) -> Result<Program> {
    if let Some(key) = options.signatures.iter().find(|&key| key != Function::DEFAULT_KEY) {
        return Err(Error::Usage(format!("a GraphDef has no signatures, so there is no {key}")));
    }
    let (library, variables) = (Library::new(graph, &[]), Variables::default());
    let mut model = Model { library, variables, options, notes: Vec::new() };
    let body = Rc::new(Body::of_graph(&graph.node)?);
    let signature = choose_nodes(&mut model, &body)?;
    signature::program(model, &body, &[signature])
}

pub fn choose_nodes<'a>(model: &mut Model<'a>, body: &Rc<Body<'a>>) -> Result<Signature> {
    let named = |flag: &str, names: &[String]| -> Result<Vec<(String, Edge)>> {
        let edge = |name: &String| {
            let edge =
                body.tensor(name).map_err(|_| Error::Usage(no_such_node(body, flag, name)))?;
            Ok((name.clone(), edge))
        };
        let edges: Vec<(String, Edge)> = names.iter().map(edge).collect::<Result<_>>()?;
        match edges.iter().duplicates_by(|named| named.1).next() {
            Some((name, _)) => Err(Error::Usage(format!("{flag} names {name} twice"))),
            None => Ok(edges),
        }
    };
    let mut inputs = named("--inputs", &model.options.inputs)?;
    let mut outputs = named("--outputs", &model.options.outputs)?;
    let mut guessed = |what: &str, edges: Vec<Edge>| {
        let name = |edge: Edge| match (body.nodes[edge.node].name, edge.port) {
            (name, 0) => (name.to_owned(), edge),
            (name, port) => (format!("{name}:{port}"), edge),
        };
        let chosen = edges.into_iter().map(name).collect_vec();
        let names = chosen.iter().map(|named| &named.0).join(",");
        model.notes.extend((!chosen.is_empty()).then(|| format!("chose --{what} {names}")));
        chosen
    };
    let guesses_outputs = outputs.is_empty();
    if guesses_outputs {
        outputs = guessed("outputs", unconsumed(body));
        ensure!(!outputs.is_empty(), "the graph has no node that could be an output");
    }
    if inputs.is_empty() {
        inputs = guessed("inputs", placeholders(body, &outputs, guesses_outputs));
    }
    let inferred = infer(model, body, &inputs)?;
    let input = |((name, edge), inferred): ((String, Edge), Option<Type>)| {
        let node = &body.nodes[edge.node];
        let (dtype, sizes) = match inferred {
            Some(ty) => (Ok(ty.dtype), Some(ty.shape.iter().map(Dim::size).collect())),
            None if is_placeholder(node) => (node.attrs.dtype("dtype"), placeholder_sizes(node)),
            None => (Ok(guess_dtype(node)), node.declared_shape(edge.port)),
        };
        let dtype = dtype.map_err(|error| error.within(format_args!("the input {name}")))?;
        Ok::<_, Error>(Input { name, edge, dtype, sizes })
    };
    let inputs = inputs.into_iter().zip(inferred).map(input).try_collect()?;
    Ok(Signature { key: Function::DEFAULT_KEY.to_owned(), inputs, outputs })
}

fn no_such_node(body: &Body, flag: &str, name: &str) -> String {
    let wanted = name.split(':').next().unwrap_or(name).to_lowercase();
    let names = body.nodes.iter().map(|node| node.name);
    let similar = names.filter(|other| other.to_lowercase().contains(&wanted)).take(5).join(", ");
    let hint = if similar.is_empty() { similar } else { format!("; it has {similar}") };
    format!("{flag}: the graph has no node named {name}{hint}")
}

fn is_placeholder(node: &Node) -> bool {
    node.op.starts_with("Placeholder")
}

pub fn placeholder_sizes(node: &Node) -> Option<Vec<Option<usize>>> {
    node.attrs.shape("shape").ok().flatten().or_else(|| node.declared_shape(0))
}

/// The results of the nodes that nothing uses, leaving out those that compute nothing.
fn unconsumed(body: &Body) -> Vec<Edge> {
    let mut is_used = vec![false; body.nodes.len()];
    body.nodes.iter().flat_map(Node::predecessors).for_each(|node| is_used[node] = true);
    // Of a TensorFlow 1 cond, a copy of the predicate and unused results are left over.
    let is_leftover = |index: usize| {
        let origin = &body.nodes[body.origin(Edge { node: index, port: 0 }).node];
        origin.op == "Switch" || body.nodes[index].op == "Exit" && body.nodes.len() > index + 1
    };
    let is_output = |&(index, node): &(usize, &Node)| {
        let gives_nothing = matches!(node.op, "NoOp" | "Assert" | "PrintV2" | "SaveV2")
            || node.op.starts_with("Assign");
        !is_used[index] && !node.inputs.is_empty() && !gives_nothing && !is_leftover(index)
    };
    let edges = |(node, found): (usize, &Node)| {
        (0..super::ports::count(found)).map(move |port| Edge { node, port })
    };
    body.nodes.iter().enumerate().filter(is_output).flat_map(edges).collect()
}

/// The placeholders that `outputs` need, and with `all` also those that the user named and left unused.
fn placeholders(body: &Body, outputs: &[(String, Edge)], all: bool) -> Vec<Edge> {
    let mut is_needed = vec![false; body.nodes.len()];
    let mut stack = outputs.iter().map(|output| output.1.node).collect_vec();
    while let Some(node) = stack.pop() {
        if !std::mem::replace(&mut is_needed[node], true) {
            stack.extend(body.nodes[node].inputs.iter().map(|edge| edge.node));
        }
    }
    let is_input = |&node: &usize| {
        let Node { name, op, .. } = body.nodes[node];
        let is_spare = all
            && !name.starts_with("unused_control_flow_input")
            && placeholder_sizes(&body.nodes[node]).is_some();
        matches!(op, "Placeholder" | "PlaceholderV2")
            && (is_needed[node] || is_spare && body.nodes[node].attrs.dtype("dtype").is_ok())
    };
    (0..body.nodes.len()).filter(is_input).map(|node| Edge { node, port: 0 }).collect()
}

/// The types of the inputs that cut the graph, from the part before the cut if that converts.
fn infer<'a>(
    model: &mut Model<'a>,
    body: &Rc<Body<'a>>,
    inputs: &[(String, Edge)],
) -> Result<Vec<Option<Type>>> {
    let cuts = |edge: &Edge| !is_placeholder(&body.nodes[edge.node]);
    if !inputs.iter().any(|input| cuts(&input.1)) {
        return Ok(vec![None; inputs.len()]);
    }
    let (graph, mut scope) = (Graph::new(), Scope::new(body.clone()));
    for (index, node) in body.nodes.iter().enumerate().filter(|node| is_placeholder(node.1)) {
        if let (Ok(dtype), Some(sizes)) = (node.attrs.dtype("dtype"), placeholder_sizes(node)) {
            let param = graph.parameter(Type { dtype, shape: types::open_shape(&sizes) });
            scope
                .fed
                .extend(param.map(|param| (Edge { node: index, port: 0 }, Item::Tensor(param))));
        }
    }
    let notes = model.notes.len();
    let mut importer = Importer::new(&graph, model);
    let mut ty = |(name, edge): &(String, Edge)| {
        let items =
            importer.fetch(&mut scope, &[*edge]).map_err(|e| invalid!("the input {name}: {e}"))?;
        let value = items.first().and_then(|item| importer.tensor(item).ok());
        Ok(value.filter(|_| cuts(edge)).map(|value| graph.ty(value).clone()))
    };
    let types = inputs.iter().map(&mut ty).collect();
    model.notes.truncate(notes);
    types
}

/// The element type of a node that does not convert.
fn guess_dtype(node: &Node) -> DType {
    let names = ["DstT", "out_type", "output_type", "Tout", "dtype", "T"];
    let listed = || {
        types::dtype(
            *node
                .attrs
                .list("component_types")
                .or(node.attrs.list("output_types"))?
                .r#type
                .first()?,
        )
        .ok()
    };
    let named = names.into_iter().find_map(|name| node.attrs.dtype(name).ok()).or_else(listed);
    match node.op {
        "DecodeJpeg" | "DecodePng" | "DecodeBmp" | "DecodeGif" | "DecodeImage" => {
            named.unwrap_or(DType::U8)
        }
        "ResizeBilinear" | "ResizeBicubic" | "ResizeArea" => DType::F32,
        _ => named.unwrap_or(DType::F32),
    }
}
