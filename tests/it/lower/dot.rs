use hlo2tflite::op::DotAxes;

use super::*;

fn matmul(g: &Graph, a: Value, b: Value) -> Result<Vec<Value>> {
    let axes = DotAxes { batch: vec![], contracted: vec![(g.rank(a) - 1, 0)] };
    Ok(vec![g.op(Op::Dot(axes), &[a, b])?])
}

#[test]
fn random_products() {
    sweep(60, |rng| {
        use DType::*;
        let dtype = pick(rng, &[F32, F32, F32, F32, I8, U8, I16, I32, U32, I64, Bool, C64]);
        let [batch, rows, depth, columns] = [(); 4].map(|()| rng.usize(..3));
        let size = |_| if dtype.is_int() { pick(rng, &[1, 3, 7]) } else { rng.usize(1..5) };
        let sizes: Vec<usize> = (0..batch + depth + rows + columns).map(size).collect();
        let dims = some_symbolic(rng, &sizes);
        // Each operand lists the shared axes and its own, in any order.
        let shared = batch + depth;
        let mut a: Vec<usize> = (0..shared + rows).collect();
        let mut b: Vec<usize> = (0..shared).chain(shared + rows..sizes.len()).collect();
        rng.shuffle(&mut a);
        rng.shuffle(&mut b);
        let place = |axes: &[usize], axis| axes.iter().position(|&other| other == axis).unwrap();
        let pair = |axis| (place(&a, axis), place(&b, axis));
        let axes = DotAxes {
            batch: (0..batch).map(pair).collect(),
            contracted: (batch..shared).map(pair).collect(),
        };
        let constant = rng.usize(..4);
        let operands = [(0, &a), (1, &b)].map(|(index, axes)| {
            let tensor =
                random(rng, dtype, &axes.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>());
            let ty = Type::new(dtype, axes.iter().map(|&axis| &dims[axis]));
            if index == constant && ty.is_static() {
                Given::Constant(tensor)
            } else {
                Given::Input(ty, tensor)
            }
        });
        trial(&axes, &operands, "", |g, x| Ok(vec![g.op(Op::Dot(axes.clone()), x)?]))
    });
}

#[test]
fn a_constant_operand_is_a_dense_layer_for_any_batch() {
    let weights = random(&mut Rng::with_seed(1), DType::F32, &[4, 5]);
    let x = Type::new(DType::F32, [Dim::at_least(1), Dim::at_least(1), 4.into()]);
    let case = Case::graph(&[x], |g, x| matmul(g, x[0], g.constant(weights.clone())));
    assert_eq!(case.sizes(&[2, 3]).check().ops(), ["FULLY_CONNECTED"]);
}

#[test]
fn flags_take_the_place_of_transposes() {
    for contracted in [(1, 1), (1, 2), (2, 1), (2, 2)] {
        let dot = Op::Dot(DotAxes { batch: vec![(0, 0)], contracted: vec![contracted] });
        let case = Case::graph(&[floats(&[2, 3, 3]), floats(&[2, 3, 3])], |g, x| {
            Ok(vec![g.op(dot.clone(), x)?])
        });
        assert_eq!(case.check().ops(), ["BATCH_MATMUL"]);
    }
}

#[test]
fn integer_products_are_exact_at_their_extremes() {
    for dtype in [DType::I8, DType::U8, DType::I16, DType::I32, DType::U32, DType::I64] {
        let (low, high) = dtype.int_range().unwrap();
        for (depth, number) in [(1024, low), (1025, high), (3000, -1)] {
            let filled = |shape: [usize; 2]| {
                Tensor::from_i64s(dtype, &shape, vec![number as i64; 3 * depth])
            };
            let inputs = [filled([3, depth]), filled([depth, 3])];
            let wide = if dtype == DType::I64 { dtype } else { DType::I32 };
            let product =
                |g: &Graph, x: &[Value]| matmul(g, g.convert(x[0], wide)?, g.convert(x[1], wide)?);
            Case::graph(&inputs.each_ref().map(Tensor::ty), product).inputs(inputs).check();
        }
    }
}

#[test]
fn bytes_multiply_in_one_float_product() {
    let types = [[32, 64], [64, 32]].map(|shape| Type::new(DType::I8, shape));
    let widened = |g: &Graph, x: &[Value]| {
        matmul(g, g.convert(x[0], DType::I32)?, g.convert(x[1], DType::I32)?)
    };
    assert_eq!(Case::graph(&types, widened).check().count("BATCH_MATMUL"), 1);
}

#[test]
fn integers_contract_over_any_length() {
    let (depth, mut rng) = (Dim::at_least(1), Rng::with_seed(1));
    let types =
        [[2.into(), depth.clone()], [depth, 3.into()]].map(|shape| Type::new(DType::I32, shape));
    let mut inputs =
        |depth| [[2, depth], [depth, 3]].map(|shape| random(&mut rng, DType::I32, &shape));
    Case::graph(&types, |g, x| matmul(g, x[0], x[1])).inputs(inputs(5)).inputs(inputs(700)).check();
}

#[test]
fn an_empty_contraction_gives_zeros() {
    let inputs = [[2, 0], [0, 3]].map(|shape| Tensor::new::<f32>(&shape, vec![]));
    let case = Case::graph(&inputs.each_ref().map(Tensor::ty), |g, x| matmul(g, x[0], x[1]));
    case.inputs(inputs).expect([Tensor::new(&[2, 3], vec![0f32; 6])]).check();
}
