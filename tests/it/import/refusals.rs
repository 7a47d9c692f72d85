//! What is refused, and what the message says.

use super::*;

const TWO_UNKNOWN: &str = r#"func.func @main(%x: [2x3xf32]) -> [2x3xf32] {
    %a = hlo.custom_call @first(%x) : ([2x3xf32]) -> [2x3xf32] loc("model.py":12:4)
    %b = hlo.negate %a : [2x3xf32]
    %c = "hlo.all_to_all"(%b) : ([2x3xf32]) -> [2x3xf32] loc("model.py":15:4)
    %d = hlo.custom_call @unused(%x) EFFECTS : ([2x3xf32]) -> [2x3xf32]
    return %RESULT : [2x3xf32] }"#;

fn returning(result: &str, effects: &str) -> Case<'static> {
    case(&TWO_UNKNOWN.replace("RESULT", result).replace("EFFECTS", effects))
}

#[test]
fn every_unsupported_op_is_listed_with_its_line_and_shapes() {
    let message = returning("c", "").refusal();
    for part in ["first(f32[2,3])", "model.py:12", "all_to_all(", "model.py:15", "shard_map"] {
        assert!(message.contains(part), "{message}");
    }
    assert!(!message.contains("unused"), "{message}");
}

#[test]
fn an_unused_op_matters_only_if_it_has_effects() {
    returning("x", "").inputs([ramp(&[2, 3], 1.0)]).expect([ramp(&[2, 3], 1.0)]).check();
    assert!(returning("x", "{has_side_effect = true}").refusal().contains("unused"));
}

/// `main` and `count` more functions, each of which calls the next `times` times, the last `last`.
fn chain(count: usize, times: usize, last: &str) -> Case<'static> {
    let function = |index: usize| {
        let name = if index == 0 { "main".to_owned() } else { format!("f{index}") };
        let next = if index == count { last.to_owned() } else { format!("call @f{}", index + 1) };
        let step = |i| format!("%v{} = {next}(%v{i}) : ([f32]) -> [f32]\n", i + 1);
        let steps: String = (0..times).map(step).collect();
        format!("func.func @{name}(%v0: [f32]) -> [f32] {{ {steps} return %v{times} : [f32] }}\n")
    };
    case(&(0..=count).map(function).collect::<String>())
}

#[test]
fn inlining_is_bounded() {
    let negate = r#""hlo.negate""#;
    chain(120, 1, negate).inputs([floats(&[], &[2.0])]).expect([floats(&[], &[-2.0])]).check();
    assert!(chain(5000, 1, negate).refusal().contains("nest deeper than the limit"));
    assert!(chain(60, 2, negate).refusal().contains("past the limit of 4000000 ops"));
    assert!(chain(3, 1, "call @f2").refusal().contains("@f2 calls itself"));
    assert!(chain(1, 1, "call @absent").refusal().contains("no function @absent"));
}

#[test]
fn a_result_must_be_what_it_is_declared_to_be() {
    let message = one_op("hlo.negate", "", &["2xf32"], &["3xf32"]).refusal();
    assert!(message.contains("f32[2] is declared as f32[3]"), "{message}");
}

#[test]
fn no_op_panics_on_operands_and_attributes_that_are_not_its_own() {
    let attributes = r#"dimension = 1, index = 1, k = 3, iota_dimension = 2, feature_index = 1, epsilon = 1.0 : f32,
        dimensions = array<i64: 1>, slice_sizes = array<i64: 9>, index_vector_dim = 0, dim = 0, batch_dims = 3,
        dtype = "i8", scale = dense<1.0> : [2xf32], size = [2, 2], paddings = [1, 1, 1, 1], kernel_size = 2,
        backend_config = "{axis = 1, uplo = 76, reduction_dim = 0}""#;
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    let types = ["f32", "i32", "0xi32", "2xi32", "2x2xf32", "?x2xf32", "1x1x2x2xf32", "i1"];
    for op in hlo2tflite::read::mlir::import::supported_ops() {
        let (name, extra) = match op.split_once(' ') {
            Some(("composite", name)) => (
                "stablehlo.composite",
                format!("name = {name:?}, composite_attributes = {{{attributes}}},"),
            ),
            Some((_, target)) => {
                ("stablehlo.custom_call", format!("call_target_name = {target:?},"))
            }
            None => (op.as_str(), String::new()),
        };
        for _ in 0..20 {
            let [operands, results] = [0..6, 1..3].map(|count| {
                (0..random.usize(count)).map(|_| random.choice(types).unwrap()).collect::<Vec<_>>()
            });
            let case = one_op(name, &format!("{{{extra} {attributes}}}"), &operands, &results);
            refused += usize::from(case.program().is_err());
        }
    }
    assert!(refused > 1000, "{refused}");
}
