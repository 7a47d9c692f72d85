//! Reading StableHLO and HLO in every form, and refusing what cannot be read.
//!
//! `tools/make_input_testdata.py` writes the files in `testdata/inputs`.

mod bad_input;
mod forms;
mod interface;
mod text;

use std::fs;
use std::path::PathBuf;

use crate::common::*;

fn sample(name: &str) -> PathBuf {
    project_path("testdata/inputs").join(name)
}

fn contents(name: &str) -> Vec<u8> {
    fs::read(sample(name)).unwrap()
}

fn floats(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::new(shape, values.to_vec())
}

/// A `main` of one argument and one result, both `tensor<2xf32>`; `body` defines `%y` from `%x`.
fn unary(body: &str) -> String {
    format!(
        "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{\n{body}\nreturn %y : tensor<2xf32>\n}}\n"
    )
}

#[track_caller]
fn assert_mentions(message: &str, words: &str) {
    assert!(message.contains(words), "{message:?} does not mention {words:?}");
}
