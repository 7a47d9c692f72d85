//! An inspection for the terminal.

use std::fmt;

use indicatif::{DecimalBytes, HumanCount};
use itertools::Itertools;

use super::{Inspection, share, type_name};
use crate::error::Printable;

const LAYERS_SHOWN: usize = 15;

impl Inspection {
    pub(super) fn headline(&self) -> String {
        format!(
            "{} ops, {}, arithmetic {}; loads on runtime {} and later",
            self.summary.operators,
            DecimalBytes(self.summary.bytes),
            HumanCount(self.total(|layer| layer.arithmetic)),
            self.summary.min_runtime_version
        )
    }

    /// For each signature, its key and a line for each input and output.
    pub(super) fn interfaces(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        self.summary.signatures.iter().map(|signature| {
            let sides = [("in ", &signature.inputs), ("out", &signature.outputs)];
            let lines = sides.into_iter().flat_map(|(side, tensors)| {
                tensors.iter().map(move |x| {
                    let grid = x.scale.zip(x.zero_point);
                    let grid =
                        grid.map(|(scale, zero)| format!(", scale {scale}, zero point {zero}"));
                    format!(
                        "{side} {}: {}{}",
                        x.name,
                        type_name(&x.dtype, &x.shape),
                        grid.unwrap_or_default()
                    )
                })
            });
            (signature.key.as_str(), lines.collect())
        })
    }

    pub(super) fn operator_counts(&self) -> String {
        let counts = self
            .summary
            .operator_counts
            .iter()
            .sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
        counts.map(|(name, count)| format!("{count} {name}")).join(", ")
    }
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        for (key, lines) in self.interfaces() {
            writeln!(f, "\nSignature {}", Printable(key))?;
            lines.iter().try_for_each(|line| writeln!(f, "  {}", Printable(line)))?;
        }
        writeln!(f, "\nOps\n  {}", Printable(&self.operator_counts()))?;
        writeln!(f, "\nHeaviest layers\n  arithmetic     weights  op")?;
        let total = self.total(|layer| layer.arithmetic);
        for (_, layer) in self.heaviest(LAYERS_SHOWN) {
            let (percent, bytes) =
                (100.0 * share(layer.arithmetic, total), DecimalBytes(layer.weight_bytes));
            let what =
                format!("{} {} {}", layer.operator, layer.outputs.join(", "), ending(&layer.name));
            writeln!(
                f,
                "  {percent:9.1}%  {:>10}  {}",
                bytes.to_string(),
                Printable(what.trim_end())
            )?;
        }
        for (delegate, lines) in self.leftovers() {
            writeln!(
                f,
                "\n{delegate} {}",
                if lines.is_empty() { "takes every op" } else { "leaves behind" }
            )?;
            lines.iter().try_for_each(|line| writeln!(f, "  {}", Printable(line)))?;
        }
        Ok(())
    }
}

/// Names that spell a path through nested modules say most at their end.
fn ending(name: &str) -> String {
    match name.char_indices().nth_back(60) {
        Some((start, _)) if start > 0 => format!("...{}", &name[start..]),
        _ => name.to_owned(),
    }
}
