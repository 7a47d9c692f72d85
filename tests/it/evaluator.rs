//! What the evaluator promises beyond agreeing with LiteRT, which every other test holds it to.

use fastrand::Rng;
use hlo2tflite::Result;
use hlo2tflite::compute::run_one;
use hlo2tflite::eval::{self, Evaluator, random_tensor};
use hlo2tflite::graph::{Graph, Value};
use hlo2tflite::op::{Binary, Op, Padding, Reduction, Unary, Window};
use hlo2tflite::tensor::{Dim, Type};

use crate::common::{Case, DType, Tensor};

fn graph(types: &[Type], build: impl Fn(&Graph, &[Value]) -> Result<Vec<Value>>) -> Graph {
    Case::graph(types, build).program().unwrap().functions.remove(0).graph
}

#[test]
fn large_ops_give_the_same_bytes_on_any_number_of_threads() {
    let mut rng = Rng::with_seed(0);
    let [x, filter, bias] = [&[1, 48, 48, 32][..], &[8, 3, 3, 32], &[8]]
        .map(|shape| random_tensor(&mut rng, DType::F32, shape));
    let ops = [
        (Op::Conv2d(Window::dense(Padding::Same)), vec![x.clone(), filter.clone(), bias.clone()]),
        (
            Op::FullyConnected,
            vec![x.reshaped(&[256, 288]).clone(), filter.reshaped(&[8, 288]), bias],
        ),
        (Op::Reduce { reduction: Reduction::Sum, axes: vec![2] }, vec![x.clone()]),
        (Op::Softmax { axis: 1 }, vec![x]),
    ];
    for (op, operands) in ops {
        let on = |threads| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| run_one(&op, &operands).unwrap())
        };
        assert!(on(1) == on(5), "{op:?}");
    }
}

#[test]
fn pieces_of_a_large_broadcast_line_up() {
    let (rows, columns) = (301, 257);
    let [a, b] = [[rows, 1], [1, columns]]
        .map(|shape| Tensor::from_i64s(DType::I32, &shape, 0..(shape[0] * shape[1]) as i64));
    let products = (0..rows * columns).map(|cell| (cell / columns * (cell % columns)) as i64);
    assert!(
        run_one(&Binary::Mul.into(), &[a, b]).unwrap()
            == Tensor::from_i64s(DType::I32, &[rows, columns], products)
    );
}

#[test]
fn indices_that_break_a_precondition_are_clamped() {
    let (x, indices) =
        (Tensor::new(&[3], vec![1f32, 2.0, 3.0]), Tensor::new(&[2], vec![i64::MIN, i64::MAX]));
    let take = Op::Take { axis: 0, batch_axes: 0 };
    assert_eq!(run_one(&take, &[x, indices.clone()]).unwrap().to_f64s(), [1.0, 3.0]);
    assert!(run_one(&take, &[Tensor::new::<f32>(&[0], Vec::new()), indices]).is_err());
}

#[test]
fn an_observer_sees_every_turn_and_can_replace_values() {
    let graph = graph(&[Type::scalar(DType::F32)], |g, x| {
        Ok(g.for_loop(&3.into(), x, |_, state| Ok(vec![g.exp(state[0])?]))?.into_vec())
    });
    let mut seen = Vec::new();
    let outputs = Evaluator::default().run_observed(
        &graph,
        &[Tensor::new(&[], vec![0f32])],
        &mut |node, operands, results| {
            if node.op == Unary::Exp.into() {
                seen.extend(operands[0].to_f64s());
                results[0] = Tensor::new(&[], vec![seen.len() as f32]);
            }
            Ok(())
        },
    );
    assert_eq!((seen, outputs.unwrap()[0].to_f64s()), (vec![0.0, 1.0, 2.0], vec![3.0]));
}

#[test]
fn inputs_must_fit_their_types() {
    let size = Dim::unknown();
    let graph =
        graph(&[Type::new(DType::I32, [&size * 2]), Type::new(DType::I32, [&size * 3])], |g, _| {
            Ok(vec![g.size(DType::I32, &size)])
        });
    let run = |lengths: [usize; 2]| {
        eval::run(&graph, &lengths.map(|length| Tensor::new(&[length], vec![0i32; length])))
    };
    assert_eq!(run([4, 6]).unwrap()[0].to_i64s(), [2]);
    assert!(
        run([4, 7]).unwrap_err().to_string().contains("input 1 is i32[7], where i32[6] is needed")
    );
}

#[test]
fn seeded_inputs_suit_the_ops_that_take_them() {
    let image = Type::new(DType::F32, [Dim::unknown(), Dim::unknown(), 20.into(), Dim::ONE]);
    let graph =
        graph(&[image, Type::new(DType::I64, [200]), Type::new(DType::I32, [200])], |g, x| {
            let pooled = g.op(
                Op::Pool2d {
                    reduction: Reduction::Max,
                    size: [20, 20],
                    stride: [1, 1],
                    padding: Padding::Valid,
                },
                &x[..1],
            )?;
            let table = g.constant(Tensor::new(&[3], vec![5, 6, 7]));
            Ok(vec![
                pooled,
                g.binary(Binary::FloorDiv, g.take(table, g.convert(x[1], DType::I32)?, 0)?, x[2])?,
            ])
        });
    let inputs = eval::sample_inputs(&graph, 7).unwrap();
    assert_eq!(inputs[0].shape(), [2, 32, 20, 1]);
    assert_eq!(inputs[1].to_i64s().into_iter().max(), Some(2));
    assert_eq!(inputs[2].to_i64s().into_iter().min(), Some(1));
    assert!(
        inputs == eval::sample_inputs(&graph, 7).unwrap()
            && inputs != eval::sample_inputs(&graph, 8).unwrap()
    );
}
