use hlo2tflite::op::{Binary, Comparison, Reduction, Unary};

use super::*;

/// A shape, its type's sizes, and a window that slides along some of its axes.
fn random_geometry(rng: &mut Rng) -> (Vec<usize>, Vec<Dim>, Vec<WindowAxis>) {
    let rank = rng.usize(1..6);
    let shape: Vec<usize> = (0..rank).map(|_| rng.usize(1..2 + 18 / rank)).collect();
    let axis = |&size: &usize| match rng.bool() || rank == 1 {
        true => random_window(rng, size, 1 + 12 / rank),
        false => WindowAxis::new(1, 1),
    };
    let window = shape.iter().map(axis).collect();
    (shape.clone(), some_symbolic(rng, &shape), window)
}

#[test]
fn random_pools() {
    sweep(100, |rng| {
        use {DType::*, Reduction::*};
        let (shape, dims, window) = random_geometry(rng);
        let dtype = seldom(rng, 4, F32, |rng| pick(rng, &[I8, U16, I32, U32, I64, Bool]));
        let reduction = pick(rng, &[Sum, Max, Min, if dtype == F32 { Mean } else { Product }]);
        let x = Given::Input(Type::new(dtype, dims), random(rng, dtype, &shape));
        let (pool, rectifies) =
            (Op::Pool { reduction, window }, dtype == F32 && rng.usize(..4) == 0);
        trial(&pool, &[x], "", |g, x| {
            let x = if rectifies { g.op(Unary::Relu, x)? } else { x[0] };
            Ok(vec![g.op(pool.clone(), &[x])?])
        })
    });
}

#[test]
fn random_windows_keep_the_first_greatest_and_its_partner() {
    sweep(30, |rng| {
        let (shape, dims, window) = random_geometry(rng);
        let tensors = [with_ties(rng, DType::F32, &shape), random(rng, DType::I32, &shape)];
        let operands = tensors.map(|x| Given::Input(Type::new(x.dtype(), &dims), x));
        trial(&window, &operands, "", |g, x| {
            let operands = [x[0], x[1], g.scalar(DType::F32, -9.0), g.scalar(DType::I32, 7.0)];
            let params = [DType::F32, DType::I32].repeat(2);
            with_region(g, Op::ReduceWindow(window.clone()), &operands, &params, |p| {
                let keeps = g.ge(p[0], p[2])?;
                Ok(vec![g.select(keeps, p[0], p[2])?, g.select(keeps, p[1], p[3])?])
            })
        })
    });
}

#[test]
fn random_windows_start_from_any_value() {
    sweep(20, |rng| {
        let (shape, dims, window) = random_geometry(rng);
        let binary = pick(rng, &[Binary::Add, Binary::Max, Binary::Xor]);
        let x = Given::Input(Type::new(DType::I32, dims), random(rng, DType::I32, &shape));
        let initial = random(rng, DType::I32, &[]);
        trial((&window, binary), &[x, Given::either(rng, initial)], "", |g, x| {
            let body = |p: &[Value]| Ok(vec![g.op(binary, p)?]);
            with_region(g, Op::ReduceWindow(window.clone()), x, &[DType::I32; 2], body)
        })
    });
}

#[test]
fn random_gradients_go_to_the_first_of_equal_cells() {
    sweep(40, |rng| {
        let (shape, dims, mut window) = random_geometry(rng);
        for (axis, size) in window.iter_mut().zip(&shape) {
            (axis.dilation, axis.base_dilation) = (1, 1);
            if axis.output(&size.into()) == 0 {
                *axis = WindowAxis::new(size, 1);
            }
        }
        let comparison = pick(rng, &[Comparison::Ge, Comparison::Le]);
        let binary = pick(rng, &[Binary::Add, Binary::Add, Binary::Max]);
        let x = Given::Input(Type::new(DType::F32, dims), with_ties(rng, DType::F32, &shape));
        trial((&window, comparison, binary), &[x], "", |g, x| {
            let places: Vec<Dim> =
                window.iter().zip(g.shape(x[0])).map(|(w, n)| w.output(n)).collect();
            let counts = g.iota(DType::F32, &[places.iter().product()], 0)?;
            let source = g.reshape(g.add(counts, 1.0)?, &places)?;
            let region = |op: Op| scalar_region(g, &[DType::F32; 2], |p| Ok(vec![g.op(op, p)?]));
            let regions = vec![region(comparison.into())?, region(binary.into())?];
            let operands = [x[0], source, g.scalar(DType::F32, 0.5)];
            Ok(g.push(Op::SelectAndScatter(window.clone()), &operands, regions)?.to_vec())
        })
    });
}

#[test]
fn a_window_may_have_any_size() {
    let length = Dim::at_least(1);
    let window = vec![WindowAxis { low: 1.into(), ..WindowAxis::new(&length, 2) }];
    for reduction in [Reduction::Max, Reduction::Mean] {
        let pool = Op::Pool { reduction, window: window.clone() };
        let types = [Type::new(DType::F32, [&length + 4])];
        Case::graph(&types, |g, x| Ok(vec![g.op(pool.clone(), x)?])).sizes(&[1, 6]).check();
    }
}

#[test]
fn a_rectified_image_is_padded_with_zeros() {
    let axis = WindowAxis { low: 1.into(), high: 1.into(), ..WindowAxis::new(3, 2) };
    let window = vec![WindowAxis::new(1, 1), axis.clone(), axis, WindowAxis::new(1, 1)];
    let pool = Op::Pool { reduction: Reduction::Max, window };
    let case = Case::graph(&[floats(&[1, 8, 8, 2])], |g, x| {
        Ok(vec![g.op(pool.clone(), &[g.op(Unary::Relu, x)?])?])
    });
    assert_eq!(case.check().delegation().left, [""; 0]);
}

#[test]
fn counts_come_out_whole() {
    for (shape, taps) in
        [([1, 9, 9, 2], 5), ([1, 12, 12, 2], 7), ([1, 50, 41, 1], 41), ([1, 7, 7, 5000], 5)]
    {
        let axis = WindowAxis { low: 2.into(), high: 2.into(), ..WindowAxis::new(taps, 1) };
        let window = vec![WindowAxis::new(1, 1), axis.clone(), axis, WindowAxis::new(1, 1)];
        let pool = Op::Pool { reduction: Reduction::Sum, window };
        let case = Case::graph(&[Type::new(DType::Bool, shape)], |g, x| {
            Ok(vec![g.op(pool.clone(), &[g.convert(x[0], DType::F32)?])?])
        });
        case.tolerance(0.0).check();
    }
}

#[test]
fn a_mean_may_be_taller_than_its_image() {
    for (height, sizes) in [(Dim::from(7), &[7][..]), (Dim::at_least(1), &[7, 9, 20])] {
        let case = Case::graph(
            &[Type::new(DType::F32, [1.into(), height, 3.into(), 2.into()])],
            |g, x| {
                let mut window = vec![WindowAxis::new(1, 1); 4];
                window[1] =
                    WindowAxis::new(11, 3).padded(hlo2tflite::op::Padding::Same, &g.shape(x[0])[1]);
                Ok(vec![g.op(Op::Pool { reduction: Reduction::Mean, window }, x)?])
            },
        );
        assert_eq!(case.sizes(sizes).check().count("AVERAGE_POOL_2D"), 1);
    }
}

#[test]
fn a_constant_under_a_huge_window_is_not_folded_tap_by_tap() {
    let case = Case::graph(&[], |g, _| {
        let counts = g.iota(DType::I32, &[200_000.into()], 0)?;
        let window = vec![WindowAxis::new(100_000, 1)];
        Ok(vec![g.op(Op::Pool { reduction: Reduction::Max, window }, &[counts])?])
    });
    case.inputs([]).expect([Tensor::from_i64s(DType::I32, &[100_001], 99_999..200_000)]).check();
}

#[test]
fn a_size_whose_formula_keeps_doubling_is_refused() {
    let case = Case::graph(&[Type::new(DType::F32, [Dim::at_least(1)])], |g, x| {
        let window = vec![WindowAxis { base_dilation: 3, ..WindowAxis::new(3, 2) }];
        let pool = Op::Pool { reduction: Reduction::Max, window };
        Ok(vec![(0..80).try_fold(x[0], |x, _| g.op(pool.clone(), &[x]))?])
    });
    assert!(case.refusal().contains("the formula for a dynamic size is past the limit"));
}
