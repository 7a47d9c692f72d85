//! Bodies that have an op of their own, and their look-alikes.

use hlo2tflite::progress::Stage;

use super::*;

/// A reduction or window of `[4xf32]` whose body is one op.
fn folding(op: &str, attributes: &str, body: &str, initial: &str, result: &str) -> Case<'static> {
    case(&format!(
        r#"func.func @main(%x: [4xf32]) -> [{result}] {{
          %initial = hlo.constant dense<{initial}> : [f32]
          %y = "hlo.{op}"(%x, %initial) ({{ ^bb0(%a: [f32], %b: [f32]):
            %c = hlo.{body} : [f32]
            hlo.return %c : [f32] }}) {{{attributes}}} : ([4xf32], [f32]) -> [{result}]
          return %y : [{result}] }}"#
    ))
    .inputs([floats(&[4], &[1.0, -2.0, 4.0, -8.0])])
}

#[test]
fn an_initial_value_counts_once() {
    let reduce =
        |body, initial| folding("reduce", "dimensions = array<i64: 0>", body, initial, "f32");
    assert_eq!(reduce("add %b, %a", "0.0").expect([floats(&[], &[-5.0])]).check().ops(), ["SUM"]);
    reduce("add %a, %b", "100.0").expect([floats(&[], &[95.0])]).check();
    reduce("maximum %a, %b", "7.0").expect([floats(&[], &[7.0])]).check();
    reduce("maximum %a, %a", "1.0").expect([floats(&[], &[1.0])]).check();
}

#[test]
fn a_window_sliding_in_from_an_end_is_a_running_sum() {
    let window = |size, low, high, initial| {
        let attributes = format!(
            "window_dimensions = array<i64: {size}>, padding = dense<[[{low}, {high}]]> : [1x2xi64]"
        );
        folding("reduce_window", &attributes, "add %a, %b", initial, "4xf32")
    };
    let sums =
        |case: Case, want: [f32; 4]| case.expect([floats(&[4], &want)]).check().count("CUMSUM");
    assert_eq!(sums(window(4, 3, 0, "0.0"), [1.0, -1.0, 3.0, -5.0]), 1);
    assert_eq!(sums(window(4, 0, 3, "0.0"), [-5.0, -6.0, -4.0, -8.0]), 1);
    assert_eq!(sums(window(3, 2, 0, "0.0"), [1.0, -1.0, 3.0, -6.0]), 0);
    // The padding holds the initial value too.
    assert_eq!(sums(window(4, 3, 0, "10.0"), [41.0, 29.0, 23.0, 5.0]), 0);
}

/// JAX's arg-max, with these comparisons of the values and of the positions.
fn search(values: &str, positions: &str, initial: &str, counts: &str) -> Case<'static> {
    case(&format!(
        r#"func.func @main(%x: [4xf32]) -> [i32] {{
          %counts = hlo.{counts} : [4xi32]
          %worst = hlo.constant dense<{initial}> : [f32]
          %zero = hlo.constant dense<0> : [i32]
          %r:2 = "hlo.reduce"(%x, %counts, %worst, %zero) ({{
          ^bb0(%a: [f32], %i: [i32], %b: [f32], %j: [i32]):
            %wins = hlo.compare {values}, %a, %b : ([f32], [f32]) -> [i1]
            %tie = hlo.compare EQ, %a, %b : ([f32], [f32]) -> [i1]
            %first = hlo.compare {positions}, %i, %j : ([i32], [i32]) -> [i1]
            %breaks = hlo.and %tie, %first : [i1]
            %keeps = hlo.or %wins, %breaks : [i1]
            %value = hlo.select %wins, %a, %b : [i1], [f32]
            %place = hlo.select %keeps, %i, %j : [i1], [i32]
            hlo.return %value, %place : [f32], [i32]
          }}) {{dimensions = array<i64: 0>}} : ([4xf32], [4xi32], [f32], [i32]) -> ([f32], [i32])
          return %r#1 : [i32] }}"#
    ))
    .inputs([floats(&[4], &[1.0, 5.0, -3.0, 5.0])])
}

#[test]
fn only_the_first_extreme_of_true_positions_is_an_arg_max() {
    let is_builtin = |case: Case, want| {
        let case = case.expect([ints(&[], &[want])]);
        case.check();
        case.printed_after(Stage::Read).contains("ArgExtreme")
    };
    let (lowest, iota) = ("0xFF800000", "iota dim = 0");
    assert!(is_builtin(search("GT", "LT", lowest, iota), 1));
    assert!(is_builtin(search("LT", "LT", "0x7F800000", iota), 2));
    assert!(!is_builtin(search("GT", "GT", lowest, iota), 3));
    assert!(!is_builtin(search("GT", "LT", "9.0", iota), 0));
    assert!(!is_builtin(search("GT", "LT", lowest, "constant dense<[3, 7, 1, 9]>"), 7));
}

#[test]
fn top_k_gives_either_end() {
    for (largest, values, places) in [(true, [5.0, 5.0], [1, 3]), (false, [-3.0, 1.0], [2, 0])] {
        one_op(
            "chlo.top_k",
            &format!("{{k = 2, largest = {largest}}}"),
            &["4xf32"],
            &["2xf32", "2xi32"],
        )
        .inputs([floats(&[4], &[1.0, 5.0, -3.0, 5.0])])
        .expect([floats(&[2], &values), ints(&[2], &places)])
        .check();
    }
}

#[test]
fn approximate_top_k_is_exact() {
    case(
        r#"func.func @main(%x: [4xf32]) -> ([2xf32], [2xi32]) {
          %counts = hlo.iota dim = 0 : [4xi32]
          %worst = hlo.constant dense<0x7F800000> : [f32]
          %none = hlo.constant dense<-1> : [i32]
          %r:2 = hlo.custom_call @ApproxTopK(%x, %counts, %worst, %none) {called_computations = [@less],
            mhlo.backend_config = {reduction_dim = 0, top_k = 2}}
            : ([4xf32], [4xi32], [f32], [i32]) -> ([2xf32], [2xi32])
          return %r#0, %r#1 : [2xf32], [2xi32] }
        func.func private @less(%a: [f32], %b: [f32], %i: [i32], %j: [i32]) -> [i1] {
          %c = hlo.compare LT, %a, %b : ([f32], [f32]) -> [i1]
          return %c : [i1] }"#,
    )
    .inputs([floats(&[4], &[1.0, 5.0, -3.0, 4.0])])
    .expect([floats(&[2], &[-3.0, 1.0]), ints(&[2], &[2, 0])])
    .check();
}

#[test]
fn the_start_of_a_sort_with_positions_is_a_top_k() {
    let is_top_k = |comparison, range, want: [i32; 2]| {
        let case = case(&format!(
            r#"func.func @main(%x: [4x1xf32]) -> [2x1xi32] {{
              %counts = hlo.iota dim = 0 : [4x1xi32]
              %r:2 = "hlo.sort"(%x, %counts) ({{ ^bb0(%a: [f32], %b: [f32], %i: [i32], %j: [i32]):
                %c = hlo.compare {comparison}, TOTALORDER : ([f32], [f32]) -> [i1]
                hlo.return %c : [i1]
              }}) {{dimension = 0, is_stable = true}} : ([4x1xf32], [4x1xi32]) -> ([4x1xf32], [4x1xi32])
              %y = hlo.slice %r#1 [{range}, 0:1] : ([4x1xi32]) -> [2x1xi32]
              return %y : [2x1xi32] }}"#
        ))
        .inputs([floats(&[4, 1], &[1.0, 5.0, -3.0, 5.0])])
        .expect([ints(&[2, 1], &want)]);
        case.check();
        case.printed_after(Stage::Read).contains("TopK")
    };
    assert!(is_top_k("GT, %a, %b", "0:2", [1, 3]));
    assert!(is_top_k("LT, %a, %b", "0:2", [2, 0]));
    assert!(!is_top_k("GT, %b, %a", "0:2", [2, 0]));
    assert!(!is_top_k("GT, %a, %b", "1:3", [3, 0]));
}
