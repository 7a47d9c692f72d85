use hlo2tflite::op::Comparison;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Order {
    Rising,
    Falling,
    ByMagnitude,
    TwoKeys,
    /// Orders by a key, but does not show it.
    ByDifference,
}

fn comes_before(g: &Graph, order: Order, p: &[Value]) -> Result<Value> {
    let float = |x| g.convert(x, DType::F32);
    match order {
        Order::Rising => g.lt(p[0], p[1]),
        Order::Falling => g.lt(p[1], p[0]),
        Order::ByMagnitude => g.gt(g.abs(float(p[0])?)?, g.abs(float(p[1])?)?),
        Order::TwoKeys => g.or(g.lt(p[0], p[1])?, g.and(g.eq(p[0], p[1])?, g.gt(p[2], p[3])?)?),
        Order::ByDifference => g.lt(g.sub(float(p[0])?, float(p[1])?)?, 0.0),
    }
}

/// Sorts the operands along with their indices.
fn sorted(
    g: &Graph,
    x: &[Value],
    axis: usize,
    comparator: impl FnOnce(&[Value]) -> Result<Value>,
) -> Result<Vec<Value>> {
    let operands = [x, &[g.iota(DType::I32, g.shape(x[0]), axis)?]].concat();
    let params: Vec<DType> = operands.iter().flat_map(|&x| [g.dtype(x); 2]).collect();
    with_region(g, Op::Sort { axis }, &operands, &params, |p| Ok(vec![comparator(p)?]))
}

#[test]
fn random_sorts_are_stable() {
    sweep(60, |rng| {
        use {DType::*, Order::*};
        let shape: Vec<usize> =
            (0..rng.usize(1..4)).map(|_| pick(rng, &[1, 2, 3, 8, 13])).collect();
        let (dims, axis) = (some_symbolic(rng, &shape), rng.usize(..shape.len()));
        let order = pick(rng, &[Rising, Falling, ByMagnitude, TwoKeys, ByDifference]);
        let dtype = pick(rng, &[F32, F32, BF16, I8, U8, I32, U32, I64, Bool]);
        let operands = [dtype, F32]
            .map(|dtype| Given::Input(Type::new(dtype, &dims), with_ties(rng, dtype, &shape)));
        trial((order, axis), &operands, "", |g, x| {
            sorted(g, x, axis, |p| comes_before(g, order, p))
        })
    });
}

#[test]
fn only_a_comparator_without_keys_needs_a_loop() {
    for (order, sorts, loops) in
        [(Order::ByMagnitude, 1, 0), (Order::TwoKeys, 2, 0), (Order::ByDifference, 0, 1)]
    {
        let types = [floats(&[300]), floats(&[300])];
        let converted =
            Case::graph(&types, |g, x| sorted(g, x, 0, |p| comes_before(g, order, p))).check();
        assert_eq!([converted.count("TOPK_V2"), converted.count("WHILE")], [sorts, loops]);
    }
}

#[test]
fn zeros_and_nans_go_where_the_comparator_says() {
    let x = Tensor::new(
        &[7],
        vec![f32::NAN, 0.0, f32::INFINITY, -f32::NAN, -0.0, f32::NEG_INFINITY, -1e-30],
    );
    let check = |canonical: bool, order: [i32; 7]| {
        let case = Case::graph(&[x.ty()], |g, x| {
            // JAX makes all zeros one, and all NaNs.
            let key = |x| match canonical {
                true => g.select(g.ne(x, x)?, f64::NAN, g.select(g.eq(x, 0.0)?, 0.0, x)?),
                false => Ok(x),
            };
            let less = Op::Compare { comparison: Comparison::Lt, total_order: true };
            Ok(sorted(g, x, 0, |p| g.op(less, &[key(p[0])?, key(p[1])?]))?.split_off(1))
        });
        case.inputs([x.clone()]).expect([Tensor::new(&[7], order.to_vec())]).check();
    };
    check(true, [5, 6, 1, 4, 2, 0, 3]);
    check(false, [3, 5, 6, 4, 1, 2, 0]);
}
