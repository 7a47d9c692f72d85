//! Ops that cannot be converted: their stand-ins, and the report of those that matter.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::quantized;
use super::site::Site;
use crate::error::{Error, Result};
use crate::graph::{Graph, Node, Values};
use crate::op::{Op, Opaque};
use crate::tensor::{DType, Type};
use crate::tflite::{Operation, Options};

const STAND_IN: &str = "hlo2tflite.refused";

impl Site<'_> {
    /// Keeps `error` for the report, and gives values of the op's declared types.
    pub fn stand_in(&self, error: Error) -> Result<Values> {
        let name =
            ["call_target_name", "name"].iter().find_map(|key| self.attributes.string(key).ok());
        let operands = self.op.operands.iter().take(8).map(|operand| &operand.ty).join(", ");
        let results = self.results.iter().take(8).join(", ");
        let error = error
            .within(format_args!("{}({operands}) -> ({results})", name.unwrap_or(&self.op.name)))
            .advise("compute this part outside the model, or write it with other operations")
            .at(self.frame.locate(self.op));
        let mut types = Vec::new();
        for ty in &self.results {
            let Ok(shape) = ty.fresh_shape() else { return Err(error) };
            types.push(Type::new(quantized::real_dtype(ty).unwrap_or(DType::F32), shape));
        }
        let has_effects = self.attributes.flag("has_side_effect")?
            || matches!(&*self.op.name, "outfeed" | "send");
        let mut refused = self.importer.refused.borrow_mut();
        let operation = Operation::custom(STAND_IN, refused.len().to_le_bytes().into());
        refused.push(error);
        let opaque = Opaque { operation, results: types, has_effects };
        self.g.push(Op::Opaque(Arc::new(opaque)), &self.inputs, Vec::new())
    }
}

/// The numbers of the stand-ins in a finished graph.
pub(super) fn needed(g: &Graph) -> Vec<usize> {
    let number = |node: &Node| match &node.op {
        Op::Opaque(opaque) => match &opaque.operation.options {
            Options::Custom { name, bytes } if name == STAND_IN => {
                Some(usize::from_le_bytes(bytes.as_slice().try_into().ok()?))
            }
            _ => None,
        },
        _ => None,
    };
    g.nested_nodes(g.body()).into_iter().filter_map(number).collect()
}

/// Fails with each of the `needed` refusals. One that inlining has repeated is listed once.
pub(super) fn report(refused: Vec<Error>, needed: impl IntoIterator<Item = usize>) -> Result<()> {
    let mut seen = FxHashSet::default();
    let problems = (needed.into_iter().filter_map(|number| refused.get(number)))
        .flat_map(Error::problems)
        .filter(|problem| seen.insert((&problem.message, &problem.location)))
        .cloned()
        .collect_vec();
    if problems.is_empty() { Ok(()) } else { Err(Error::Unsupported(problems)) }
}
