//! Graphs that are ill-formed or past a limit.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hlo2tflite::read;

use super::{constant, node, node_body, placeholder};
use crate::common::*;

#[track_caller]
fn refuses(nodes: &str, message: &str) {
    let refusal = Case::new(placeholder("x", &[2]) + nodes).flags("--outputs y").refusal();
    assert!(refusal.contains(message), "{refusal}");
}

/// `y = f0(x)`, where each of `count` functions passes its argument through these callees in turn.
fn calls(count: usize, callees: impl Fn(usize) -> Vec<usize>) -> String {
    let call = |name: &str, input: &str, callee: usize| {
        node_body(
            name,
            "PartitionedCall",
            input,
            &[("f", &format!("func {{ name: 'f{callee}' }}"))],
        )
    };
    let function = |at: usize| {
        let (mut nodes, mut last) = (String::new(), "x".to_owned());
        for (step, callee) in callees(at).into_iter().enumerate() {
            nodes += &format!("node_def {}", call(&format!("c{step}"), &last, callee));
            last = format!("c{step}:output:0");
        }
        let signature =
            format!("name: 'f{at}' input_arg {{ name: 'x' }} output_arg {{ name: 'y' }}");
        format!(
            "function {{ signature {{ {signature} }} {nodes} ret {{ key: 'y' value: '{last}' }} }}"
        )
    };
    format!(
        "node {} library {{ {} }}",
        call("y", "x", 0),
        (0..count).map(function).collect::<String>()
    )
}

#[test]
fn broken_edges() {
    refuses(&(node("y", "Neg", "z", &[]) + &node("z", "Add", "x y", &[])), "has a cycle");
    refuses(&node("y", "Identity", "y", &[]), "has a cycle: y needs itself");
    refuses(&node("y", "Neg", "ghost", &[]), "there is no node named ghost\n  at y");
    refuses(&node("y", "Neg", "x:one", &[]), "x:one does not name a tensor");
    refuses(&node("x", "Neg", "x", &[]), "two nodes are named x");
    refuses(&node("y", "Conv2D", "x", &[]), "Conv2D: input 1 is missing\n  at y");
    refuses(&node("y", "Merge", "x x", &[]), "no part of a whole cond");
    let flag = node("flag", "Cast", "x", &[("DstT", "type: DT_BOOL")]);
    refuses(&(flag + &node("y", "Switch", "x flag", &[])), "does not have a value in every run");
}

#[test]
fn runaway_functions() {
    refuses(&calls(2, |at| vec![1 - at]), "the function f0 calls itself");
    refuses(&calls(1, |_| vec![7]), "there is no function named f7");
    refuses(
        &calls(1000, |at| Vec::from_iter((at < 999).then_some(at + 1))),
        "nest more than 64 deep",
    );
    refuses(
        &calls(50, |at| if at < 49 { vec![at + 1; 2] } else { vec![] }),
        "more than 4000000 nodes",
    );
    let deepest = calls(60, |at| Vec::from_iter((at < 59).then_some(at + 1)));
    Case::new(placeholder("x", &[2]) + &deepest).check();
}

#[test]
fn impossible_tensors() {
    refuses(&constant("y", "DT_FLOAT", &[1 << 30, 1 << 30], "float_val: 1"), "past the limit");
    refuses(&constant("y", "DT_FLOAT", &[-1], ""), "unknown size");
    refuses(&constant("y", "DT_FLOAT", &[2], "tensor_content: 'abc'"), "takes 8 bytes, not 3");
    refuses(&constant("y", "DT_FLOAT", &[1], "float_val: [1, 2]"), "of 1 elements lists 2");
    refuses(&placeholder("y", &[1 << 40]), "past the limit");
    refuses(&node("y", "Unpack", "x", &[("num", "i: 2000000000")]), "more than 65536 outputs");
    refuses(&node("y", "LeakyRelu", "x", &[("alpha", "s: 'a'")]), "alpha is of the wrong kind");
}

#[test]
fn a_graph_that_is_not_frozen() {
    refuses(
        &(node("w", "VariableV2", "", &[]) + &node("y", "Mul", "x w", &[])),
        "freeze the graph",
    );
}

#[test]
fn a_file_that_is_cut_short() {
    let bytes = std::fs::read(project_path("testdata/tensorflow/audio.pb")).unwrap();
    assert!(Case::new(&bytes[..bytes.len() / 2]).refusal().contains("corrupt or cut short"));
}

/// Every op that is read, on operands and attributes that are mostly wrong for it.
#[test]
fn no_op_panics_on_what_does_not_fit() {
    let operands = [
        placeholder("a", &[]),
        placeholder("b", &[-1]),
        placeholder("c", &[3, 4]),
        placeholder("d", &[2, -1, 4]),
        placeholder("e", &[1, 4, 4, 2]),
        constant("f", "DT_FLOAT", &[0], ""),
        constant("g", "DT_INT32", &[], "int_val: 1"),
        constant("h", "DT_INT32", &[2], "int_val: [2, 0]"),
        constant("i", "DT_INT32", &[2, 2], "int_val: [1, 0]"),
        constant("j", "DT_INT64", &[1], "int64_val: -9223372036854775808"),
        constant("k", "DT_INT32", &[0], ""),
        constant("l", "DT_BOOL", &[], ""),
        node("m", "TensorListFromTensor", "c", &[]),
    ]
    .concat();
    let attrs = [
        ("strides ksize ksizes rates", ["list { i: [1, 2, 2, 1] }", "list { i: [1, 0] }"]),
        ("padding", ["s: 'SAME'", "s: 'VALID'"]),
        ("data_format", ["s: 'NHWC'", "s: 'NCHW'"]),
        ("dtype element_dtype DstT type", ["type: DT_FLOAT", "type: DT_INT32"]),
        ("num num_split num_partitions block_size k window_size stride seq_dim", ["i: 0", "i: 2"]),
        ("axis batch_dims ellipsis_mask new_axis_mask shrink_axis_mask", ["i: 0", "i: 1"]),
        ("equation", ["s: 'ii...->i'", "s: 'ab,...b->b...'"]),
        ("mode", ["s: 'REFLECT'", "s: 'SCALED'"]),
    ];
    let (mut random, options) = (fastrand::Rng::with_seed(1), options("--outputs y"));
    for op in read::tf::supported_ops() {
        for round in 0..ROUNDS {
            let inputs: String =
                (0..round % 7).flat_map(|_| [random.char('a'..='m'), ' ']).collect();
            let keys = attrs
                .iter()
                .flat_map(|(keys, values)| keys.split(' ').map(move |key| (key, values)));
            let attrs: Vec<_> =
                keys.map(|(key, values)| (key, values[random.usize(..2)])).collect();
            let tried = node("y", &op, &inputs, &attrs);
            let read = || read::read_bytes((operands.clone() + &tried).into(), &options).is_ok();
            assert!(catch_unwind(AssertUnwindSafe(read)).is_ok(), "{tried}");
        }
    }
}

const ROUNDS: usize = 140;
