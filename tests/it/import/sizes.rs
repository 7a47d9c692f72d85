//! Dynamic dimensions, as JAX exports them.

use hlo2tflite::tensor::Dim;

use super::*;

/// JAX's floor division, or with `subtract` changed, something else of that name.
const FLOOR_DIVIDE: &str = "func.func private @floor_divide(%a: [i32], %b: [i32]) -> [i32] {
    %one = hlo.constant dense<1> : [i32]
    %zero = hlo.constant dense<0> : [i32]
    %q = hlo.divide %a, %b : [i32]
    %sa = hlo.sign %a : [i32]
    %sb = hlo.sign %b : [i32]
    %differ = hlo.compare NE, %sa, %sb : ([i32], [i32]) -> [i1]
    %r = hlo.remainder %a, %b : [i32]
    %inexact = hlo.compare NE, %r, %zero : ([i32], [i32]) -> [i1]
    %both = hlo.and %differ, %inexact : [i1]
    %less = hlo.subtract %q, %one : [i32]
    %result = hlo.select %both, %less, %q : [i1], [i32]
    return %result : [i32] }";

/// Inputs of `2*h` and `2*h` cells, with `h >= 2`; gives their sum in two columns.
const PAIRS: &str = r#"func.func @main(%x: [?xf32], %y: [?xf32]) -> [?x2xf32] {
    %zero = hlo.constant dense<0> : [i32]
    %two = hlo.constant dense<2> : [i32]
    %n = hlo.get_dimension_size %x, dim = 0 : ([?xf32]) -> [i32]
    %m = hlo.get_dimension_size %y, dim = 0 : ([?xf32]) -> [i32]
    %rest = hlo.remainder %n, %two : [i32]
    %even = hlo.compare EQ, %rest, %zero : ([i32], [i32]) -> [i1]
    hlo.custom_call @shape_assertion(%even, %n) {error_message = "{0} is odd", has_side_effect = true} : ([i1], [i32]) -> ()
    %h = hlo.divide %n, %two : [i32]
    %enough = hlo.compare GE, %h, %two : ([i32], [i32]) -> [i1]
    hlo.custom_call @shape_assertion(%enough) {error_message = "too few"} : ([i1]) -> ()
    %same = hlo.compare EQ, %m, %n : ([i32], [i32]) -> [i1]
    hlo.custom_call @shape_assertion(%same) {error_message = "unequal"} : ([i1]) -> ()
    %sum = hlo.add %x, %y : [?xf32]
    %rows = hlo.reshape %h : ([i32]) -> [1xi32]
    %columns = hlo.constant dense<2> : [1xi32]
    %shape = hlo.concatenate %rows, %columns, dim = 0 : ([1xi32], [1xi32]) -> [2xi32]
    %result = hlo.dynamic_reshape %sum, %shape : ([?xf32], [2xi32]) -> [?x2xf32]
    return %result : [?x2xf32] }"#;

#[test]
fn assertions_become_the_shapes_of_the_inputs() {
    let g = &case(PAIRS).program().unwrap().functions[0].graph;
    let (x, y) = (&g.shape(g.body().params[0])[0], &g.shape(g.body().params[1])[0]);
    assert_eq!(x, y);
    assert_eq!((x.floor_mod(2), x.bounds().0), (Dim::ZERO, 4));
    let run = |case: Case<'static>, cells| {
        let (x, y) = (ramp(&[cells], 0.0), floats(&[cells], &vec![1.0; cells]));
        case.inputs([x, y]).expect([ramp(&[cells / 2, 2], 1.0)])
    };
    assert_eq!(run(run(case(PAIRS), 4), 10).check().ops(), ["ADD", "RESHAPE"]);
}

#[test]
fn pinned_sizes_must_pass_the_assertions() {
    let message = case(PAIRS).flags("--input-shape 0=7 --input-shape 1=7").refusal();
    assert!(message.contains("7 is odd") && message.contains("--input-shape"), "{message}");
    // Pinning one input settles the other.
    let g = &case(PAIRS).flags("--input-shape 0=6").program().unwrap().functions[0].graph;
    assert_eq!(g.shape(g.body().params[1]), [Dim::from(6)]);
}

#[test]
fn a_floor_division_of_sizes_is_known_by_its_answers() {
    let main = "func.func @main(%x: [?xf32]) -> [i32] {
        %n = hlo.get_dimension_size %x, dim = 0 : ([?xf32]) -> [i32]
        %minus = hlo.negate %n : [i32]
        %two = hlo.constant dense<2> : [i32]
        %q = call @floor_divide(%minus, %two) : ([i32], [i32]) -> [i32]
        return %q : [i32] }";
    let is_symbolic = |function: &str, want| {
        let case = case(&format!("{main}{function}"))
            .inputs([ramp(&[5], 0.0)])
            .expect([ints(&[], &[want])]);
        case.check();
        let g = &case.program().unwrap().functions[0].graph;
        g.known_dims(g.body().results[0]).is_some()
    };
    assert!(is_symbolic(FLOOR_DIVIDE, -3));
    assert!(!is_symbolic(&FLOOR_DIVIDE.replace("subtract", "add"), -1));
}

#[test]
fn a_size_may_come_from_the_data() {
    case(
        "func.func @main(%x: [6xf32], %from: [1xi32], %to: [1xi32]) -> [?xf32] {
          %step = hlo.constant dense<2> : [1xi32]
          %y = hlo.real_dynamic_slice %x, %from, %to, %step : ([6xf32], [1xi32], [1xi32], [1xi32]) -> [?xf32]
          return %y : [?xf32] }",
    )
    .inputs([ramp(&[6], 0.0), ints(&[1], &[1]), ints(&[1], &[6])])
    .expect([floats(&[3], &[1.0, 3.0, 5.0])])
    .inputs([ramp(&[6], 0.0), ints(&[1], &[2]), ints(&[1], &[3])])
    .expect([floats(&[1], &[2.0])])
    .check();
}

/// Each row of an image twice, or with `JOIN` changed, the whole image twice.
const RESIZE: &str = "func.func @main(%x: [1x?x2x1xf32]) -> [1x?x2x1xf32] {
    %h = hlo.get_dimension_size %x, dim = 1 : ([1x?x2x1xf32]) -> [i32]
    %y = call @_resize(%h, %x) : ([i32], [1x?x2x1xf32]) -> [1x?x2x1xf32]
    return %y : [1x?x2x1xf32] }
  func.func private @_resize(%h: [i32], %x: [1x?x2x1xf32]) -> [1x?x2x1xf32] {
    %both = hlo.concatenate %x, %x, dim = JOIN : ([1x?x2x1xf32], [1x?x2x1xf32]) -> [1x?x?x1xf32]
    %y = hlo.reshape %both : ([1x?x?x1xf32]) -> [1x?x2x1xf32]
    return %y : [1x?x2x1xf32] }";

#[test]
fn a_dynamic_resize_is_the_builtin_if_it_gives_the_same_answers() {
    let resizes = |axis: &str, want: [f32; 8]| {
        let case = case(&RESIZE.replace("JOIN", axis)).inputs([ramp(&[1, 2, 2, 1], 1.0)]);
        case.expect([floats(&[1, 4, 2, 1], &want)]).check().count("RESIZE_NEAREST_NEIGHBOR")
    };
    assert_eq!(resizes("2", [1.0, 2.0, 1.0, 2.0, 3.0, 4.0, 3.0, 4.0]), 1);
    assert_eq!(resizes("1", [1.0, 2.0, 3.0, 4.0, 1.0, 2.0, 3.0, 4.0]), 0);
}
