//! Finds the checkpoint key of each variable, by following the op that would restore them.

use std::collections::HashMap;

use hlo2tflite_schema::protobuf::tensorflow::Tensor;

use super::body::{Body, Edge};
use super::bundle::Part;
use super::library::Library;
use crate::error::Result;

/// Where a variable is in the bundle.
pub struct Saved<'a> {
    pub key: &'a str,
    pub part: Option<Part>,
}

/// By the name of the variable's node.
pub fn saved_variables<'a>(
    graph: &Body<'a>,
    restore_op: &str,
    library: &mut Library<'a>,
) -> Result<HashMap<&'a str, Saved<'a>>> {
    let mut found = HashMap::new();
    follow(graph, vec![graph.tensor(restore_op)?.node], &[], library, &mut found)?;
    Ok(found)
}

/// `arguments` are the graph's nodes behind those of a function. The library limits the recursion.
fn follow<'a>(
    body: &Body<'a>,
    mut stack: Vec<usize>,
    arguments: &[&'a str],
    library: &mut Library<'a>,
    found: &mut HashMap<&'a str, Saved<'a>>,
) -> Result<()> {
    let name = |&edge: &Edge| {
        let node = body.origin(edge).node;
        arguments.get(node).copied().unwrap_or(body.nodes[node].name)
    };
    let mut seen = vec![false; body.nodes.len()];
    while let Some(index) = stack.pop() {
        if std::mem::replace(&mut seen[index], true) {
            continue;
        }
        let node = &body.nodes[index];
        stack.extend(node.predecessors());
        match (node.op, &node.inputs[..]) {
            ("Assign" | "AssignVariableOp", [variable, value]) => {
                found.extend(saved(body, body.origin(*value)).map(|saved| (name(variable), saved)));
            }
            ("PartitionedCall" | "StatefulPartitionedCall", inputs) => {
                let callee = library.function(node.attrs.function("f")?)?;
                library.charge(callee.nodes.len())?;
                let ends =
                    callee.results.iter().map(|edge| edge.node).chain(callee.effects.clone());
                let arguments: Vec<&str> = inputs.iter().take(callee.arguments).map(name).collect();
                follow(&callee, ends.collect(), &arguments, library, found)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// What an output of a `RestoreV2` reads.
fn saved<'a>(body: &Body<'a>, output: Edge) -> Option<Saved<'a>> {
    let restore = Some(&body.nodes[output.node]).filter(|node| node.op == "RestoreV2")?;
    let text = |input: usize| {
        let literal = &body.nodes[body.origin(*restore.inputs.get(input)?).node];
        let strings = &literal.attrs.get::<&Tensor>("value").ok()?.string_val;
        strings.get(output.port).or(strings.last()).map_or(Some(""), |s| str::from_utf8(s).ok())
    };
    let part = match text(2)? {
        "" => None,
        part => Some(Part::parse(part)?),
    };
    Some(Saved { key: text(1)?, part })
}
