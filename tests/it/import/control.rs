//! Calls, tuples, loops and branches.

use hlo2tflite::op::Op;

use super::*;

#[test]
fn a_loop_carries_only_what_it_changes_even_in_a_tuple() {
    let text = "func.func @main(%x: [f32], %step: [f32]) -> ([f32], [f32]) {
          %token = hlo.create_token : !stablehlo.token
          %start = hlo.tuple %token, %step, %x : STATE
          %end = hlo.while(%s = %start) : STATE
          cond {
            %v = hlo.get_tuple_element %s[2] : (STATE) -> [f32]
            %limit = hlo.constant dense<10.0> : [f32]
            %go = hlo.compare LT, %v, %limit : ([f32], [f32]) -> [i1]
            hlo.return %go : [i1]
          } do {
            %by = hlo.get_tuple_element %s[1] : (STATE) -> [f32]
            %v = hlo.get_tuple_element %s[2] : (STATE) -> [f32]
            %next = hlo.add %v, %by : [f32]
            %t = hlo.tuple %token, %by, %next : STATE
            hlo.return %t : STATE
          }
          %by = hlo.get_tuple_element %end[1] : (STATE) -> [f32]
          %v = hlo.get_tuple_element %end[2] : (STATE) -> [f32]
          return %v, %by : [f32], [f32] }";
    let case = case(&text.replace("STATE", "tuple<!stablehlo.token, [f32], [f32]>"))
        .inputs([floats(&[], &[1.0]), floats(&[], &[4.0])])
        .expect([floats(&[], &[13.0]), floats(&[], &[4.0])]);
    case.check();
    let g = &case.program().unwrap().functions[0].graph;
    assert_eq!(g.nodes(g.body()).find(|node| node.op == Op::While).unwrap().inputs.len(), 1);
}

#[test]
fn a_loop_may_grow_its_state() {
    case(
        "func.func @main(%x: [?xf32]) -> [?xf32] {
          %end = hlo.while(%s = %x) : [?xf32]
          cond {
            %size = hlo.get_dimension_size %s, dim = 0 : ([?xf32]) -> [i32]
            %limit = hlo.constant dense<5> : [i32]
            %go = hlo.compare LT, %size, %limit : ([i32], [i32]) -> [i1]
            hlo.return %go : [i1]
          } do {
            %next = hlo.concatenate %s, %x, dim = 0 : ([?xf32], [?xf32]) -> [?xf32]
            hlo.return %next : [?xf32]
          }
          return %end : [?xf32] }",
    )
    .inputs([floats(&[2], &[1.0, 2.0])])
    .expect([floats(&[6], &[1.0, 2.0, 1.0, 2.0, 1.0, 2.0])])
    .check();
}

#[test]
fn a_branch_that_is_never_taken_may_hold_anything() {
    let choosing = |index| {
        case(&format!(
            r#"func.func @main(%x: [f32]) -> [f32] {{
              %index = hlo.constant dense<{index}> : [i32]
              %y = "hlo.case"(%index) ({{
                %r = hlo.custom_call @tpu_custom_call(%x) : ([f32]) -> [f32]
                hlo.return %r : [f32]
              }}, {{
                %r = hlo.negate %x : [f32]
                hlo.return %r : [f32]
              }}) : ([i32]) -> [f32]
              return %y : [f32] }}"#
        ))
    };
    for index in [1, 7, -1] {
        choosing(index).inputs([floats(&[], &[2.0])]).expect([floats(&[], &[-2.0])]).check();
    }
    assert!(choosing(0).refusal().contains("export for the CPU"));
}
