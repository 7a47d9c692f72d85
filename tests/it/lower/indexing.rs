use hlo2tflite::op::{Binary, GatherAxes, ScatterAxes};

use super::*;

/// A gather's attributes and operands, and the shape of its result.
#[derive(Debug)]
struct Indexing {
    axes: GatherAxes,
    whole: Vec<usize>,
    dims: Vec<Dim>,
    sizes: Vec<Dim>,
    indices: Given,
    gathered: Vec<usize>,
    gathered_dims: Vec<Dim>,
}

fn random_indexing(rng: &mut Rng) -> Indexing {
    // Long axes take the paths that do not compare every row with every index.
    let is_long = rng.usize(..4) == 0;
    let mut whole: Vec<usize> = (0..rng.usize(1..5)).map(|_| rng.usize(1..5)).collect();
    let mut counts: Vec<usize> = (0..rng.usize(..3)).map(|_| rng.usize(1..4)).collect();
    if is_long {
        whole[0] = 70;
        counts.push(70);
    }
    let (dims, mut count_dims) = (some_symbolic(rng, &whole), some_symbolic(rng, &counts));
    let (mut axes, mut sizes, mut windows) = (GatherAxes::default(), Vec::new(), Vec::new());
    for (axis, (&size, dim)) in whole.iter().zip(&dims).enumerate() {
        let role = rng.usize(..7);
        if role == 0 && size < 5 {
            let at = rng.usize(..=counts.len());
            axes.batching.iter_mut().for_each(|pair| pair.1 += usize::from(pair.1 >= at));
            axes.batching.push((axis, at));
            counts.insert(at, size);
            count_dims.insert(at, dim.clone());
            sizes.push(Dim::ONE);
            continue;
        }
        if rng.usize(..3) > 0 || size > 5 {
            axes.indexed.push(axis);
        }
        let part = if role < 4 {
            1
        } else if role < 6 && size < 5 {
            size
        } else {
            rng.usize(1..=size.min(4))
        };
        sizes.push(if role >= 4 && part == size { dim.clone() } else { part.into() });
        if role < 4 {
            axes.collapsed.push(axis);
        } else {
            windows.push((part, sizes[axis].clone()));
        }
    }
    rng.shuffle(&mut axes.indexed);
    let mut places: Vec<usize> = (0..counts.len() + windows.len()).collect();
    rng.shuffle(&mut places);
    axes.window = places[..windows.len()].to_vec();
    axes.window.sort_unstable();
    let (mut gathered, mut gathered_dims) = (counts.clone(), count_dims.clone());
    for (&place, (size, dim)) in axes.window.iter().zip(windows) {
        gathered.insert(place, size);
        gathered_dims.insert(place, dim);
    }

    let dtype = seldom(rng, 3, DType::I32, |rng| {
        pick(rng, &[DType::I64, DType::U32, DType::U8, DType::I16])
    });
    counts.push(axes.indexed.len());
    count_dims.push(axes.indexed.len().into());
    let start = |at: usize| match rng.usize(..12) {
        0 => pick(rng, &[-1, 5, i64::from(i32::MAX), i64::from(i32::MIN), 1 << 32]),
        _ => rng.i64(0..whole[axes.indexed[at % axes.indexed.len()]].div_ceil(2) as i64 + 1),
    };
    let tensor = Tensor::from_i64s(dtype, &counts, (0..counts.iter().product()).map(start));
    let ty = Type::new(dtype, count_dims);
    let indices =
        if ty.is_static() { Given::either(rng, tensor) } else { Given::Input(ty, tensor) };
    Indexing { axes, whole, dims, sizes, indices, gathered, gathered_dims }
}

#[test]
fn random_gathers() {
    sweep(100, |rng| {
        let Indexing { axes, whole, dims, sizes, indices, .. } = random_indexing(rng);
        let dtype =
            seldom(rng, 4, DType::F32, |rng| pick(rng, &[DType::U16, DType::Bool, DType::I64]));
        let x = Given::Input(Type::new(dtype, dims), random(rng, dtype, &whole));
        let gather = Op::Gather { axes, sizes };
        trial(&gather, &[x, indices], "", |g, x| Ok(vec![g.op(gather.clone(), x)?]))
    });
}

#[derive(Clone, Copy, Debug)]
enum Combiner {
    Replace,
    Plain(Binary),
    /// Neither associative nor commutative.
    Horner,
}

#[test]
fn random_scatters() {
    sweep(150, |rng| {
        use {Binary::*, Combiner::*};
        let at = random_indexing(rng);
        let combiner =
            pick(rng, &[Replace, Replace, Plain(Add), Plain(Sub), Plain(Mul), Plain(Max), Horner]);
        let dtype = match combiner {
            Replace | Plain(Add | Max) => {
                pick(rng, &[DType::F32, DType::I32, DType::U8, DType::Bool])
            }
            _ => pick(rng, &[DType::I32, DType::I16]),
        };
        let x = Given::Input(Type::new(dtype, &at.dims), random(rng, dtype, &at.whole));
        let updates =
            Given::Input(Type::new(dtype, &at.gathered_dims), random(rng, dtype, &at.gathered));
        let scatter = Op::Scatter(ScatterAxes { axes: at.axes, unique_indices: false });
        let flags = seldom(rng, 6, "", |_| "--target gpu");
        trial((&scatter, combiner), &[x, at.indices, updates], flags, |g, x| {
            with_region(g, scatter.clone(), x, &[dtype; 2], |p| {
                Ok(vec![match combiner {
                    Replace => p[1],
                    Plain(binary) => g.op(binary, p)?,
                    Horner => g.add(g.mul(p[0], 3)?, p[1])?,
                }])
            })
        })
    });
}

fn rows() -> GatherAxes {
    GatherAxes { window: vec![1], collapsed: vec![0], indexed: vec![0], batching: vec![] }
}

fn column(cells: &[i32]) -> Tensor {
    Tensor::new(&[cells.len(), 1], cells.to_vec())
}

#[test]
fn a_lookup_is_a_clamp_and_a_gather() {
    let table = random(&mut Rng::with_seed(1), DType::F32, &[6, 3]);
    let gather = Op::Gather { axes: rows(), sizes: vec![1.into(), 3.into()] };
    let case = Case::graph(&[Type::new(DType::I32, [3])], |g, x| {
        Ok(vec![g.op(gather.clone(), &[g.constant(table.clone()), g.expand(x[0], 1)?])?])
    });
    let converted = case.inputs([Tensor::new(&[3], vec![-4, 2, 9])]).check();
    assert!(converted.ops().len() <= 3 && converted.count("GATHER") == 1, "{:?}", converted.ops());
}

#[test]
fn known_rows_are_slices() {
    let gather = Op::Gather { axes: rows(), sizes: vec![1.into(), 3.into()] };
    for cells in [&[1, 2, 3][..], &[0, 3, 6], &[5, 3, 1], &[4, 4], &[5, 6, 0, 1, 2], &[-3, 99]] {
        let case = Case::graph(&[floats(&[7, 3])], |g, x| {
            Ok(vec![g.op(gather.clone(), &[x[0], g.constant(column(cells))])?])
        });
        assert_eq!(case.check().count("GATHER"), 0, "{cells:?}");
    }
}

#[test]
fn setting_known_rows_stays_on_xnnpack() {
    let scatter = Op::Scatter(ScatterAxes { axes: rows(), unique_indices: false });
    for cells in [&[2][..], &[3, 4]] {
        let case = Case::graph(&[floats(&[7, 3]), floats(&[cells.len(), 3])], |g, x| {
            let operands = [x[0], g.constant(column(cells)), x[1]];
            with_region(g, scatter.clone(), &operands, &[DType::F32; 2], |p| Ok(vec![p[1]]))
        });
        assert_eq!(case.check().delegation().left, [""; 0]);
    }
}

#[test]
fn unique_indices_need_no_sort() {
    let mut rng = Rng::with_seed(1);
    let mut cells: Vec<i32> = (-5..95).collect();
    rng.shuffle(&mut cells);
    let inputs = [
        random(&mut rng, DType::F32, &[90, 2]),
        column(&cells[..60]),
        random(&mut rng, DType::F32, &[60, 2]),
    ];
    let scatter = Op::Scatter(ScatterAxes { axes: rows(), unique_indices: true });
    for (flags, sums) in [("", 1), ("--target gpu", 0)] {
        let case = Case::graph(&inputs.each_ref().map(Tensor::ty), |g, x| {
            with_region(g, scatter.clone(), x, &[DType::F32; 2], |p| Ok(vec![g.mul(p[0], p[1])?]))
        });
        let converted = case.flags(flags).inputs(inputs.clone()).check();
        assert_eq!([converted.count("TOPK_V2"), converted.count("SCATTER_ND")], [0, sums]);
    }
}

#[test]
fn several_operands_scatter_together() {
    let mut rng = Rng::with_seed(1);
    let mut pair =
        |rows| [DType::F32, DType::I32].map(|dtype| with_ties(&mut rng, dtype, &[rows, 2]));
    let inputs = [&pair(3)[..], &[column(&[2, 0, 2, 7, 2, 0])], &pair(6)].concat();
    let scatter = Op::Scatter(ScatterAxes { axes: rows(), unique_indices: false });
    let case = Case::graph(&inputs.iter().map(Tensor::ty).collect::<Vec<_>>(), |g, x| {
        with_region(g, scatter.clone(), x, &[DType::F32, DType::I32].repeat(2), |p| {
            let keeps = g.ge(p[0], p[2])?;
            Ok(vec![g.select(keeps, p[0], p[2])?, g.select(keeps, p[1], p[3])?])
        })
    });
    case.inputs(inputs).check();
}

#[test]
fn an_update_of_a_constant_at_a_known_place_is_a_pad() {
    let case = Case::graph(&[floats(&[2, 2])], |g, x| {
        let zeros = g.filled(DType::F32, &[4.into(), 5.into()], 0.0)?;
        Ok(vec![g.op(Op::DynamicUpdateSlice, &[zeros, x[0], g.int_vector(DType::I32, &[9, 1])])?])
    });
    assert_eq!(case.check().ops(), ["PAD"]);
}

#[test]
fn indices_that_count_are_slices_where_they_stay_inside() {
    let n = Dim::at_least(1);
    let gather = Op::Gather { axes: rows(), sizes: vec![1.into(), 3.into()] };
    let progressions = [
        (Dim::ZERO, 2, n.ceil_div(2), 0),
        (Dim::ONE, 2, n.floor_div(2), 0),
        (&n - 1, -3, n.ceil_div(3), 0),
        (Dim::ONE, 2, n.ceil_div(2), 1),
        (&n - 2, -1, n.clone(), 1),
    ];
    for (first, step, count, gathers) in progressions {
        let case = Case::graph(&[Type::new(DType::F32, [n.clone(), 3.into()])], |g, x| {
            let steps = g.mul(g.iota(DType::I32, &[count.clone(), Dim::ONE], 0)?, step)?;
            Ok(vec![g.op(gather.clone(), &[x[0], g.add(steps, g.size(DType::I32, &first))?])?])
        });
        assert_eq!(case.sizes(&[1, 2, 7, 8]).check().count("GATHER"), gathers, "{first} by {step}");
    }
}

#[test]
fn taking_along_an_axis_reads_no_batch_size() {
    let batch = Dim::at_least(1);
    let axes = GatherAxes {
        window: vec![2],
        collapsed: vec![1],
        indexed: vec![1],
        batching: vec![(0, 0)],
    };
    let gather = Op::Gather { axes, sizes: vec![1.into(), 1.into(), 3.into()] };
    let types = [
        Type::new(DType::F32, [batch.clone(), 5.into(), 3.into()]),
        Type::new(DType::I32, [batch, 2.into()]),
    ];
    let case =
        Case::graph(&types, |g, x| Ok(vec![g.op(gather.clone(), &[x[0], g.expand(x[1], 2)?])?]));
    assert_eq!(case.sizes(&[1, 4]).check().count("SHAPE"), 0);
}
