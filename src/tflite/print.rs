//! A model as text, an operator to a line.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::{Model, Options, Quantization, Subgraph, Tensor};
use crate::error::Printable;

impl Display for Model {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut graphs = self.subgraphs.iter().enumerate();
        graphs.try_for_each(|(index, graph)| write!(f, "subgraph {index} {graph}"))
    }
}

impl Display for Subgraph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let declared = |tensors: &[usize]| {
            tensors.iter().map(|&index| format!("%{index}: {}", self.tensors[index])).join(", ")
        };
        let used = |index: usize| match &self.tensors[index].data {
            Some(data) => format!("{data:?}"),
            None => format!("%{index}"),
        };
        writeln!(f, "{}({}) {{", Printable(&self.name), declared(&self.inputs))?;
        for operator in &self.operators {
            let inputs = operator.inputs.iter().map(|input| input.map_or("none".into(), used));
            let name = Printable(operator.operation.name());
            write!(f, "  {} = {name}({})", declared(&operator.outputs), inputs.format(", "))?;
            let table = match &operator.operation.options {
                Options::Builtin(table) => format!("{table:?}"),
                Options::Builtin2(table) => format!("{table:?}"),
                Options::None | Options::Custom { .. } => String::new(),
            };
            let fields = table.find(" {").map_or("", |start| &table[start..table.len() - 1]);
            writeln!(f, "{fields}")?;
        }
        writeln!(f, "  return {}\n}}", self.outputs.iter().map(|&index| used(index)).format(", "))
    }
}

/// The type, as in `f32[?,3]`.
impl Display for Tensor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let element =
            self.dtype().map_or(self.element.name().to_lowercase(), |dtype| dtype.to_string());
        let sizes = self.shape.iter().map(|size| size.map_or("?".into(), |size| size.to_string()));
        write!(f, "{element}[{}]", sizes.format(","))?;
        match &self.quantization {
            None => Ok(()),
            Some(Quantization::Blockwise { block_size, .. }) => {
                write!(f, " in blocks of {block_size}")
            }
            Some(Quantization::Affine { scales, zero_points, axis }) => {
                match (&scales[..], &zero_points[..]) {
                    ([scale], [zero_point]) => write!(f, " scale {scale} zero {zero_point}"),
                    _ => write!(f, " scaled along axis {axis}"),
                }
            }
        }
    }
}
