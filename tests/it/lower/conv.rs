use hlo2tflite::op::Padding;

use super::*;

fn conv_trial(rng: &mut Rng, space: &[usize], window: Vec<WindowAxis>) -> Result<(), String> {
    let dtype = seldom(rng, 8, DType::F32, |rng| pick(rng, &[DType::I8, DType::I32, DType::Bool]));
    let groups = pick(rng, &[1, 1, 2, 3]);
    let batch_groups = if groups == 1 { seldom(rng, 8, 1, |_| 2) } else { 1 };
    let (depth, out) = (rng.usize(1..4), rng.usize(1..3) * groups * batch_groups);
    let sizes = [&[rng.usize(1..3) * batch_groups], space].concat();
    let taps: Vec<usize> = window.iter().map(|axis| axis.size.size().unwrap()).collect();
    let x = random(rng, dtype, &[&sizes[..], &[depth * groups]].concat());
    let ty = Type::new(dtype, [some_symbolic(rng, &sizes), vec![(depth * groups).into()]].concat());
    let filter = random(rng, dtype, &[&[out], &taps[..], &[depth]].concat());
    let filter = seldom(rng, 4, Given::Constant(filter.clone()), |_| Given::input(filter));
    let conv = Op::Conv { window, batch_groups };
    trial(&conv, &[Given::Input(ty, x), filter], "", |g, x| Ok(vec![g.op(conv.clone(), x)?]))
}

#[test]
fn random_convolutions() {
    sweep(80, |rng| {
        let rank = pick(rng, &[0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4]);
        let space: Vec<usize> = (0..rank).map(|_| rng.usize(1..10 - rank)).collect();
        let window = space.iter().map(|&size| random_window(rng, size, 6 - rank)).collect();
        conv_trial(rng, &space, window)
    });
}

#[test]
fn random_transposed_convolutions() {
    sweep(80, |rng| {
        let space: Vec<usize> = (0..pick(rng, &[1, 2, 2, 2, 3])).map(|_| rng.usize(3..6)).collect();
        let (shared_step, padding) =
            (rng.usize(2..4), pick(rng, &[Some(Padding::Same), Some(Padding::Valid), None]));
        let axis = |&input: &usize| {
            let (taps, step) =
                (rng.usize(1..5), seldom(rng, 3, shared_step, |rng| rng.usize(1..4)));
            let (low, high) = match padding {
                // The gradient of a convolution with this padding.
                Some(padding) => {
                    let least =
                        (input - 1) * step + if padding == Padding::Same { 1 } else { taps };
                    let size = Dim::from(least + rng.usize(..step));
                    let low = Dim::from(taps - 1)
                        - WindowAxis::new(taps, step).padded(padding, &size).low;
                    (low.clone(), size + taps - 2 - (input - 1) * step - low)
                }
                None => (rng.i64(-1..5).into(), rng.i64(2..6).into()),
            };
            WindowAxis { base_dilation: step, low, high, ..WindowAxis::new(taps, 1) }
        };
        let window = space.iter().map(axis).collect();
        conv_trial(rng, &space, window)
    });
}

fn with_weights(x: Type, filter: &[usize], window: Vec<WindowAxis>) -> Case<'static> {
    let filter = random(&mut Rng::with_seed(1), DType::F32, filter);
    let conv = Op::Conv { window, batch_groups: 1 };
    Case::graph(&[x], move |g, x| {
        Ok(vec![g.op(conv.clone(), &[x[0], g.constant(filter.clone())])?])
    })
}

fn padded(taps: usize, stride: usize, low: i64, high: i64) -> WindowAxis {
    WindowAxis { low: low.into(), high: high.into(), ..WindowAxis::new(taps, stride) }
}

#[test]
fn padding_is_named_only_when_it_is_exactly_that() {
    let ops = |side, axis: WindowAxis| {
        with_weights(floats(&[1, side, side, 2]), &[3, 3, 3, 2], vec![axis; 2])
            .check()
            .ops()
            .join(" ")
    };
    assert_eq!(ops(8, padded(3, 2, 0, 1)), "CONV_2D");
    assert_eq!(ops(9, padded(3, 2, 1, 1)), "CONV_2D");
    assert_eq!(ops(8, padded(3, 2, 1, 1)), "PAD CONV_2D");
}

#[test]
fn volumes_and_transposed_convolutions_stay_on_xnnpack() {
    let any_batch = Type::new(DType::F32, [Dim::at_least(1), 4.into(), 4.into(), 2.into()]);
    let spread = vec![WindowAxis { base_dilation: 2, ..padded(2, 1, 1, 1) }; 2];
    let cases = [
        with_weights(floats(&[1, 4, 4, 4, 2]), &[3, 3, 3, 3, 2], vec![padded(3, 1, 1, 1); 3]),
        with_weights(floats(&[1, 4, 4, 2]), &[3, 2, 2, 2], spread.clone()),
        with_weights(floats(&[1, 4, 4, 2]), &[4, 2, 2, 1], spread.clone()),
        with_weights(any_batch, &[3, 2, 2, 2], spread),
    ];
    for case in cases {
        assert_eq!(case.check().delegation().left, [""; 0]);
    }
}

#[test]
fn a_long_third_axis_takes_no_op_for_each_tap() {
    let window = vec![padded(40, 2, 1, 0), padded(2, 1, 0, 0), padded(2, 1, 0, 1)];
    for depth in [2, 1] {
        let converted =
            with_weights(floats(&[2, 45, 3, 3, 2]), &[2, 40, 2, 2, depth], window.clone()).check();
        assert!(converted.ops().len() < 30, "{:?}", converted.ops());
    }
}

#[test]
fn the_filter_may_have_any_size() {
    let side = Dim::at_least(1);
    let image =
        |extra: usize| Type::new(DType::F32, [2.into(), &side + extra, &side + extra, 3.into()]);
    let conv = Op::Conv { window: vec![WindowAxis::new(&side, 1); 2], batch_groups: 1 };
    Case::graph(&[image(2), image(0)], |g, x| Ok(vec![g.op(conv.clone(), x)?]))
        .sizes(&[2, 5])
        .check();
}

#[test]
fn integers_of_unknown_depth_are_refused() {
    let ty = Type::new(DType::I32, [1.into(), 3.into(), Dim::at_least(1)]);
    let conv = Op::Conv { window: vec![WindowAxis::new(3, 1)], batch_groups: 1 };
    let refusal = Case::graph(&[ty.clone(), ty], |g, x| Ok(vec![g.op(conv.clone(), x)?])).refusal();
    assert!(refusal.contains("an integer Conv"), "{refusal}");
}

#[test]
fn same_padding_is_known_in_any_spelling() {
    let side = Dim::at_least(1);
    let is_odd = side.ceil_div(2) * 2 - &side;
    for (low, is_same) in [(is_odd.clone(), true), (Dim::ONE - is_odd, false)] {
        let window = vec![WindowAxis { low, ..padded(3, 2, 0, 1) }; 2];
        let x = Type::new(DType::F32, [1.into(), side.clone(), side.clone(), 2.into()]);
        let converted = with_weights(x, &[3, 3, 3, 2], window).sizes(&[4, 5]).check();
        assert_eq!(converted.ops() == ["CONV_2D"], is_same);
    }
}

#[test]
fn steps_may_pass_sixteen_bits() {
    let far = |dilation, axis| WindowAxis { dilation, ..axis };
    let axes = [
        (40_004, far(40_000, padded(2, 1, 0, 0))),
        (40_004, padded(3, 40_000, 0, 0)),
        (5, far(20_000, padded(5, 1, 40_000, 40_000))),
        (2, WindowAxis { base_dilation: 33_000, ..padded(2, 1, 1, 1) }),
    ];
    for (length, axis) in axes {
        with_weights(floats(&[1, length, 1]), &[1, axis.size.size().unwrap(), 1], vec![axis])
            .check();
    }
}
