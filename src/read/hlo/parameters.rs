//! What can be told about a parameter from its name.

use std::sync::Arc;

use hlo2tflite_schema::protobuf::xla::HloInstructionProto;

use crate::read::mlir::tree::{Attribute, Port, Value};

/// The name that the user gave a parameter. XLA adds `.N`, and numbers the nameless ones.
pub fn name(instruction: &HloInstructionProto) -> Option<Arc<str>> {
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    let given = instruction
        .metadata
        .as_ref()
        .and_then(|metadata| std::str::from_utf8(&metadata.op_name).ok());
    let name = given.filter(|name| !matches!(*name, "" | "XLA_Args")).unwrap_or_else(|| {
        let numbered = instruction.name.rsplit_once('.').filter(|(_, suffix)| is_number(suffix));
        numbered.map_or(&instruction.name, |(stem, _)| stem)
    });
    let is_nameless =
        ["Arg_", "arg"].iter().any(|stem| name.strip_prefix(stem).is_some_and(is_number));
    (!is_nameless).then(|| name.into())
}

/// JAX names every argument of the user's, and puts the large constants that it hoists before them.
/// They get the mark that they have in MLIR.
pub fn mark_hoisted(arguments: &[Value], ports: &mut [Port]) {
    let first_named = ports.iter().position(|port| port.name.is_some()).unwrap_or(0);
    for (argument, port) in arguments.iter().zip(&mut ports[..first_named]) {
        let sizes = argument.ty.as_tensor().ok().and_then(|tensor| tensor.sizes());
        if sizes.is_some_and(|sizes| !sizes.is_empty()) {
            port.attributes = [("jax.const".into(), Attribute::Bool(true))].into_iter().collect();
        }
    }
}
