//! CHLO's functions and linear algebra, against double precision.

use std::f64::consts::PI;

use super::*;

/// Holds `op` to `exact` within five parts in a million of each value, or of 1 where `floor` is set.
#[track_caller]
fn assert_accurate(op: &str, points: &[f32], floor: f64, exact: impl Fn(f64) -> f64) {
    let ty = format!("{}xf32", points.len());
    let converted = one_op(op, "", &[&ty], &[&ty]).convert();
    for kernels in KERNELS {
        let got = converted.run(kernels, &[floats(&[points.len()], points)])[0].to_f64s();
        for (&x, got) in points.iter().zip(got) {
            let want = exact(x.into());
            let is_close = (got - want).abs() <= 5e-6 * want.abs().max(floor);
            assert!(is_close, "{op}({x}) with {kernels:?} is {got}, not {want}");
        }
    }
}

#[test]
fn inverse_trigonometric_functions_hold_at_their_ends() {
    let unit = [-0.99999, -0.5, -1e-6, 0.0, 1e-3, 0.7, 0.9999];
    assert_accurate("chlo.asin", &unit, 0.0, f64::asin);
    assert_accurate("chlo.acos", &unit, 0.0, f64::acos);
    assert_accurate("chlo.atanh", &unit, 0.0, f64::atanh);
    assert_accurate("chlo.atan", &[-1e20, -3.0, 0.0, 1e-6, 40.0], 0.0, f64::atan);
}

#[test]
fn hyperbolic_functions_neither_cancel_nor_overflow() {
    let wide = [-89.0, -1.01, -0.99, -1e-6, 0.0, 1e-3, 5.0, 89.0];
    assert_accurate("chlo.sinh", &wide, 0.0, f64::sinh);
    assert_accurate("chlo.cosh", &wide, 0.0, f64::cosh);
    assert_accurate("chlo.asinh", &[-1e30, -2.0, -1e-6, 0.0, 0.3, 1e7, 1e9], 0.0, f64::asinh);
    assert_accurate("chlo.acosh", &[1.0, 1.0001, 2.0, 1e7, 1e30], 0.0, f64::acosh);
}

#[test]
fn gamma_functions_hold_on_both_sides_of_zero() {
    let points = [-7.3, -0.5, -1e-3, 1e-6, 0.5, 1.0, 2.0, 3.99, 4.01, 30.0, 1e4];
    assert_accurate("chlo.lgamma", &points, 1.0, libm::lgamma);
    let slope = |x: f64| {
        let step = 1e-5 * x.abs().min(1.0);
        (libm::lgamma(x + step) - libm::lgamma(x - step)) / (2.0 * step)
    };
    assert_accurate("chlo.digamma", &points, 1.0, slope);
}

#[test]
fn jax_s_log_gamma_in_f64_is_computed_in_f32() {
    let calling = |function| {
        case(&format!(
            "func.func @main(%x: [?xf32]) -> [?xf32] {{
               %y = call @lgamma_impl(%x) : ([?xf32]) -> [?xf32]
               return %y : [?xf32] }}
             func.func private @lgamma_impl(%x: [?xf32]) -> [?xf32] {{
               %wide = hlo.convert %x : ([?xf32]) -> [?xf64]
               %y = chlo.{function} %wide : [?xf64] -> [?xf64]
               %z = hlo.add %y, %y : [?xf64]
               %w = hlo.subtract %z, %y : [?xf64]
               %narrow = hlo.convert %w : ([?xf64]) -> [?xf32]
               return %narrow : [?xf32] }}"
        ))
    };
    calling("lgamma").inputs([floats(&[1], &[5.0])]).expect([floats(&[1], &[24f32.ln()])]).check();
    assert!(calling("sinh").refusal().contains("float64"));
}

#[test]
fn poles_are_infinite() {
    let infinity = f32::INFINITY;
    for (op, poles, low) in [
        ("chlo.atanh", [-1.0, 1.0], -infinity),
        ("chlo.erf_inv", [-1.0, 1.0], -infinity),
        ("chlo.lgamma", [-2.0, 0.0], infinity),
    ] {
        let case = one_op(op, "", &["2xf32"], &["2xf32"]).inputs([floats(&[2], &poles)]);
        case.expect([floats(&[2], &[low, infinity])]).check();
    }
}

#[test]
fn erf_inv_inverts_erf() {
    let inverse = |y: f64| {
        let halve = |(low, high): (f64, f64), _| match (low + high) / 2.0 {
            middle if libm::erf(middle) < y => (middle, high),
            middle => (low, middle),
        };
        (0..80).fold((-6.0, 6.0), halve).1
    };
    assert_accurate("chlo.erf_inv", &[-0.999_999, -0.9, 1e-5, 0.3, 0.996, 0.998], 0.0, inverse);
}

#[test]
fn bessel_i1e_is_its_integral() {
    let integral = |x: f64| {
        let angles = (0..400).map(|step| (f64::from(step) + 0.5) * PI / 400.0);
        angles.map(|t| (x * t.cos() - x.abs()).exp() * t.cos()).sum::<f64>() / 400.0
    };
    assert_accurate("chlo.bessel_i1e", &[-20.0, -1.0, 1e-3, 5.0, 9.9, 10.1, 300.0], 0.0, integral);
}

#[test]
fn zeta_and_polygamma_give_known_values() {
    let (two, three, four) = ((PI * PI / 6.0) as f32, 1.202_056_9, (PI.powi(4) / 90.0) as f32);
    let binary = |op| one_op(op, "", &["4xf32", "4xf32"], &["4xf32"]).tolerance(5e-6);
    binary("chlo.zeta")
        .inputs([floats(&[4], &[2.0, 4.0, 2.0, 1.0]), floats(&[4], &[1.0, 1.0, 0.5, 3.0])])
        .expect([floats(&[4], &[two, four, 3.0 * two, f32::INFINITY])])
        .check();
    binary("chlo.polygamma")
        .inputs([floats(&[4], &[0.0, 1.0, 2.0, 3.0]), floats(&[4], &[1.0; 4])])
        .expect([floats(&[4], &[-0.577_215_7, two, -2.0 * three, 6.0 * four])])
        .check();
}

#[test]
fn next_after_steps_one_bit() {
    let converted = one_op("chlo.next_after", "", &["5xf32", "5xf32"], &["5xf32"]).convert();
    let inputs =
        [floats(&[5], &[1.0, -1.0, -1.0, 0.0, 2.0]), floats(&[5], &[2.0, 0.0, -5.0, -1.0, 2.0])];
    let want = [1f32.next_up(), (-1f32).next_up(), (-1f32).next_down(), 0f32.next_down(), 2.0];
    for kernels in KERNELS {
        assert_eq!(converted.run(kernels, &inputs), [floats(&[5], &want)]);
    }
}

#[test]
fn broadcasting_ops_place_the_lesser_operand() {
    let attributes = "{broadcast_dimensions = array<i64: 0>}";
    one_op("chlo.broadcast_subtract", attributes, &["2x2xf32", "2xf32"], &["2x2xf32"])
        .inputs([ramp(&[2, 2], 0.0), floats(&[2], &[10.0, 20.0])])
        .expect([floats(&[2, 2], &[-10.0, -9.0, -18.0, -17.0])])
        .check();
}

#[test]
fn cholesky_reads_only_its_triangle() {
    let factor =
        |lower| one_op("hlo.cholesky", &format!("{{lower = {lower}}}"), &["2x2xf32"], &["2x2xf32"]);
    factor(true)
        .inputs([floats(&[2, 2], &[4.0, 99.0, 2.0, 10.0])])
        .expect([floats(&[2, 2], &[2.0, 0.0, 1.0, 3.0])])
        .check();
    factor(false)
        .inputs([floats(&[2, 2], &[4.0, 2.0, 99.0, 10.0])])
        .expect([floats(&[2, 2], &[2.0, 1.0, 0.0, 3.0])])
        .check();
}

#[test]
fn triangular_solve_takes_either_side_and_triangle() {
    // With the identity on the right, every system gives the inverse of its triangle.
    for (left, lower, transpose, want) in [
        (true, true, "NO_TRANSPOSE", [0.5, 0.0, -0.75, 0.25]),
        (false, true, "NO_TRANSPOSE", [0.5, 0.0, -0.75, 0.25]),
        (true, false, "TRANSPOSE", [0.5, 0.0, -1.0, 0.25]),
        (false, true, "TRANSPOSE", [0.5, -0.75, 0.0, 0.25]),
    ] {
        let attributes = format!(
            "{{left_side = {left}, lower = {lower}, unit_diagonal = false, transpose_a = #hlo<transpose {transpose}>}}"
        );
        one_op("hlo.triangular_solve", &attributes, &["2x2xf32"; 2], &["2x2xf32"])
            .inputs([
                floats(&[2, 2], &[2.0, 8.0, 6.0, 4.0]),
                floats(&[2, 2], &[1.0, 0.0, 0.0, 1.0]),
            ])
            .expect([floats(&[2, 2], &want)])
            .check();
    }
}

#[test]
fn lu_pivots_on_the_largest_cell() {
    let attributes = r#"{call_target_name = "lapack_sgetrf_ffi"}"#;
    one_op("hlo.custom_call", attributes, &["2x2xf32"], &["2x2xf32", "2xi32", "i32"])
        .inputs([floats(&[2, 2], &[1.0, 3.0, -4.0, 2.0])])
        .expect([floats(&[2, 2], &[-4.0, 2.0, -0.25, 3.5]), ints(&[2], &[2, 2]), ints(&[], &[0])])
        .check();
}
