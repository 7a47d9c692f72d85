//! TensorFlow.

mod bad_input;
mod graph_def;
mod recorded;
mod saved_model;

use itertools::Itertools;

/// A node in the text format. `inputs` are split at white space.
fn node(name: &str, op: &str, inputs: &str, attrs: &[(&str, &str)]) -> String {
    format!("node {}", node_body(name, op, inputs, attrs))
}

fn node_body(name: &str, op: &str, inputs: &str, attrs: &[(&str, &str)]) -> String {
    let inputs = inputs.split_whitespace().map(|input| format!("input: '{input}'")).join(" ");
    let attrs =
        attrs.iter().map(|(key, value)| format!("attr {{ key: '{key}' value {{ {value} }} }}"));
    format!("{{ name: '{name}' op: '{op}' {inputs} {} }}\n", { attrs }.join(" "))
}

fn dims(sizes: &[i64]) -> String {
    sizes.iter().map(|size| format!("dim {{ size: {size} }}")).join(" ")
}

fn placeholder(name: &str, sizes: &[i64]) -> String {
    let shape = format!("shape {{ {} }}", dims(sizes));
    node(name, "Placeholder", "", &[("dtype", "type: DT_FLOAT"), ("shape", &shape)])
}

/// `values` is a list such as `float_val: [1, 2]`.
fn constant(name: &str, dtype: &str, sizes: &[i64], values: &str) -> String {
    let tensor = format!("tensor {{ dtype: {dtype} tensor_shape {{ {} }} {values} }}", dims(sizes));
    node(name, "Const", "", &[("value", &tensor)])
}
