//! Choosing from a SavedModel, and damage to its files.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::{dims, node, placeholder};
use crate::common::*;

const SHARD: &str = "variables/variables.data-00000-of-00001";
const INDEX: &str = "variables/variables.index";

/// The error for a copy of a model, one of whose files `damage` has been at.
fn refusal(file: &str, damage: impl FnOnce(&Path)) -> String {
    let copy = TempDir::new().unwrap();
    fs::create_dir(copy.path().join("variables")).unwrap();
    for name in ["saved_model.pb", SHARD, INDEX] {
        fs::copy(project_path("testdata/tensorflow/stateful").join(name), copy.path().join(name))
            .unwrap();
    }
    damage(&copy.path().join(file));
    Case::file(copy.path()).refusal()
}

fn edit(change: impl FnOnce(&mut Vec<u8>)) -> impl FnOnce(&Path) {
    |path| {
        let mut bytes = fs::read(path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn damaged_variables_are_named() {
    let remove = |path: &Path| fs::remove_file(path).unwrap();
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    for (refusal, message) in [
        (refusal(SHARD, edit(|bytes| bytes[1] ^= 1)), "fails its checksum"),
        (refusal(SHARD, edit(|bytes| bytes.truncate(9))), "is cut short: it has 9 bytes"),
        (refusal(SHARD, edit(|bytes| *bytes = pointer.to_vec())), "LFS"),
        (refusal(SHARD, remove), "variables.data-00000-of-00001"),
        (refusal(INDEX, edit(|bytes| bytes[20] ^= 1)), "is corrupt: a block fails its checksum"),
        (refusal(INDEX, edit(|bytes| bytes.truncate(60))), "is corrupt: it is cut short"),
        (refusal(INDEX, remove), "variables.index"),
    ] {
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn the_variables_of_another_model_do_not_fit() {
    let swap = |path: &Path| {
        let other = project_path("testdata/tensorflow/keras_lstm").join(INDEX);
        fs::copy(other, path).unwrap();
    };
    assert!(refusal(INDEX, swap).contains("variables.index lacks"));
}

#[test]
fn the_folder_and_its_graph_file_are_one_model() {
    let convert = |path: &str| Case::file(format!("testdata/tensorflow/{path}")).convert().bytes;
    assert_eq!(convert("sharded"), convert("sharded/saved_model.pb"));
}

#[test]
fn signatures_are_chosen_by_key() {
    let case = |flags| Case::file("testdata/tensorflow/stateful").flags(flags);
    let keys =
        |flags| Vec::from_iter(case(flags).convert().model.signatures.into_iter().map(|s| s.key));
    assert_eq!(keys(""), ["push", "query"]);
    assert_eq!(keys("--signature query"), ["query"]);
    assert!(case("--signature pop").refusal().ends_with("no signature pop; it has push, query"));
}

#[test]
fn graphs_are_chosen_by_tags_and_outputs_are_in_natural_order() {
    let meta = |tags: &str, op: &str| {
        let info = |name: &str| {
            format!("value {{ name: '{name}' dtype: DT_FLOAT tensor_shape {{ {} }} }}", dims(&[2]))
        };
        let ports = format!(
            "inputs {{ key: 'x' {} }} outputs {{ key: 'y10' {} }} outputs {{ key: 'y9' {} }}",
            info("x:0"),
            info("x:0"),
            info("y:0")
        );
        let graph = placeholder("x", &[2]) + &node("y", op, "x", &[]);
        format!(
            "meta_graphs {{ meta_info_def {{ tags: [{tags}] }} graph_def {{ {graph} }}
             signature_def {{ key: 'serving_default' value {{ {ports} }} }} }}"
        )
    };
    let case =
        |flags| Case::new(meta("'gpu', 'serve'", "Abs") + &meta("'serve'", "Neg")).flags(flags);
    let [x, negated] = [[1f32, -2.], [-1., 2.]].map(|values| Tensor::new(&[2], values.to_vec()));
    case("").inputs([x.clone()]).expect([negated, x]).check();
    assert_eq!(case("--tags serve,gpu").convert().count("ABS"), 1);
    assert!(case("--tags train").refusal().ends_with("--tags can be gpu,serve or serve"));
}
