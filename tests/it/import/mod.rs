//! StableHLO ops and composites. The evaluator runs what the importer builds, so it cannot judge it:
//! these tests spell out their answers.

mod control;
mod functions;
mod ops;
mod quantized;
mod reductions;
mod refusals;
mod sizes;

use crate::common::*;

pub fn floats(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::new(shape, values.to_vec())
}

pub fn ints(shape: &[usize], values: &[i32]) -> Tensor {
    Tensor::new(shape, values.to_vec())
}

/// `first`, `first + 1`, ...
pub fn ramp(shape: &[usize], first: f32) -> Tensor {
    Tensor::new(shape, (0..shape.iter().product()).map(|i: usize| first + i as f32).collect())
}

/// Spells out the short forms of these tests: `[2x3xf32]` is a tensor type, and `hlo.` is `stablehlo.`.
pub fn spelled(text: &str) -> String {
    let mut pieces = text.split('[');
    let mut full = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let is_type = |(inside, _): &(&str, &str)| {
            let element =
                inside.trim_start_matches(|c: char| c.is_ascii_digit() || "x?".contains(c));
            ["f", "bf", "i", "ui", "!", "complex"].iter().any(|kind| {
                element
                    .strip_prefix(kind)
                    .is_some_and(|rest| !rest.is_empty() && !rest.starts_with(','))
            })
        };
        match piece.split_once(']').filter(is_type) {
            Some((inside, rest)) => full += &format!("tensor<{inside}>{rest}"),
            None => full += &format!("[{piece}"),
        }
    }
    full.replace(" hlo.", " stablehlo.")
        .replace("\"hlo.", "\"stablehlo.")
        .replace("#hlo", "#stablehlo")
}

pub fn case(text: &str) -> Case<'static> {
    Case::new(spelled(text))
}

/// A `main` of one op in generic form, on as many arguments as `operands` has types.
pub fn one_op(op: &str, attributes: &str, operands: &[&str], results: &[&str]) -> Case<'static> {
    let list = |count: usize, item: &dyn Fn(usize) -> String| {
        (0..count).map(item).collect::<Vec<_>>().join(", ")
    };
    let arguments = list(operands.len(), &|i| format!("%a{i}: [{}]", operands[i]));
    let names = list(operands.len(), &|i| format!("%a{i}"));
    let from = list(operands.len(), &|i| format!("[{}]", operands[i]));
    let to = list(results.len(), &|i| format!("[{}]", results[i]));
    let returned = list(results.len(), &|i| format!("%r{i}"));
    case(&format!(
        "func.func @main({arguments}) -> ({to}) {{
           {returned} = \"{op}\"({names}) {attributes} : ({from}) -> ({to})
           return {returned} : {to}
         }}"
    ))
}
