//! Every way of lowering a general op, on LiteRT against the evaluator.
//!
//! The sweeps draw ops from fixed seeds. `HLO2TFLITE_SWEEP=20` makes each twenty times as long.

mod conv;
mod dot;
mod fft;
mod indexing;
mod pool;
mod reduce;
mod sort;

use fastrand::Rng;
use hlo2tflite::Result;
use hlo2tflite::eval::random_tensor;
use hlo2tflite::graph::{Block, Graph, Value};
use hlo2tflite::op::{Op, WindowAxis};
use hlo2tflite::tensor::{Dim, Type};

use crate::common::*;

/// Calls `trial` with one generator for each seed, and reports all that fail.
#[track_caller]
fn sweep(trials: u64, trial: impl Fn(&mut Rng) -> Result<(), String>) {
    let scale = std::env::var("HLO2TFLITE_SWEEP").map_or(1, |scale| scale.parse().unwrap());
    let failure =
        |seed| trial(&mut Rng::with_seed(seed)).err().map(|why| format!("seed {seed}: {why}"));
    let failures: Vec<String> = (0..trials * scale).filter_map(failure).collect();
    assert!(failures.is_empty(), "{} failed\n{}", failures.len(), failures.join("\n"));
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// `rare` one time in `odds`, else `usual`.
fn seldom<T>(rng: &mut Rng, odds: usize, usual: T, rare: impl FnOnce(&mut Rng) -> T) -> T {
    if rng.usize(..odds) == 0 { rare(rng) } else { usual }
}

fn floats(shape: &[usize]) -> Type {
    Type::new(DType::F32, shape)
}

/// Integers take their type's whole range, so that sums and products wrap.
fn random(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Tensor {
    match dtype.is_int() {
        true => {
            Tensor::from_i64s(dtype, shape, (0..shape.iter().product()).map(|_: usize| rng.i64(..)))
        }
        false => random_tensor(rng, dtype, shape),
    }
}

/// Whole numbers from a short range, so that many are equal.
fn with_ties(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Tensor {
    Tensor::from_i64s(dtype, shape, (0..shape.iter().product()).map(|_: usize| rng.i64(-3..4)))
}

/// Where a trial's operand comes from.
#[derive(Clone, Debug)]
enum Given {
    Constant(Tensor),
    /// An input of this type, some of whose sizes may be symbolic.
    Input(Type, Tensor),
}

impl Given {
    fn input(tensor: Tensor) -> Self {
        Self::Input(tensor.ty(), tensor)
    }

    fn either(rng: &mut Rng, tensor: Tensor) -> Self {
        if rng.bool() { Self::Constant(tensor) } else { Self::input(tensor) }
    }
}

/// Each size, or now and then a symbol in its place.
fn some_symbolic(rng: &mut Rng, shape: &[usize]) -> Vec<Dim> {
    let is_dynamic = rng.usize(..3) == 0;
    let dim = |&size: &usize| {
        if is_dynamic && size > 0 && rng.bool() { Dim::at_least(1) } else { size.into() }
    };
    shape.iter().map(dim).collect()
}

/// Checks what `build` makes of `operands`.
fn trial(
    about: impl std::fmt::Debug,
    operands: &[Given],
    flags: &str,
    build: impl Fn(&Graph, &[Value]) -> Result<Vec<Value>>,
) -> Result<(), String> {
    let input = |given: &Given| match given {
        Given::Input(ty, tensor) => Some((ty.clone(), tensor.clone())),
        Given::Constant(_) => None,
    };
    let (types, inputs): (Vec<_>, Vec<_>) = operands.iter().filter_map(input).unzip();
    let case = Case::graph(&types, |g, params| {
        let mut params = params.iter();
        let value = |given: &Given| match given {
            Given::Constant(tensor) => g.constant(tensor.clone()),
            Given::Input(..) => *params.next().unwrap(),
        };
        build(g, &operands.iter().map(value).collect::<Vec<_>>())
    });
    let checked = case.flags(flags).inputs(inputs).try_check();
    checked.map(drop).map_err(|why| format!("{about:?} on {operands:?} {flags}: {why}"))
}

/// An op whose one region takes scalars of these types.
fn with_region(
    g: &Graph,
    op: Op,
    operands: &[Value],
    params: &[DType],
    body: impl FnOnce(&[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    Ok(g.push(op, operands, vec![scalar_region(g, params, body)?])?.to_vec())
}

fn scalar_region(
    g: &Graph,
    params: &[DType],
    body: impl FnOnce(&[Value]) -> Result<Vec<Value>>,
) -> Result<Block> {
    g.region(&params.iter().copied().map(Type::scalar).collect::<Vec<_>>(), body)
}

/// A window that takes at least one place over `input` cells.
fn random_window(rng: &mut Rng, input: usize, most_taps: usize) -> WindowAxis {
    loop {
        let plain = WindowAxis {
            dilation: seldom(rng, 5, 1, |rng| rng.usize(2..4)),
            base_dilation: seldom(rng, 8, 1, |rng| rng.usize(2..4)),
            ..WindowAxis::new(rng.usize(1..=most_taps), pick(rng, &[1, 1, 2, 3]))
        };
        let window = match rng.usize(..3) {
            0 => plain,
            1 => plain.padded(hlo2tflite::op::Padding::Same, &input.into()),
            _ => WindowAxis { low: rng.i64(-1..4).into(), high: rng.i64(-1..4).into(), ..plain },
        };
        if window.output(&input.into()).is_at_least(1) {
            return window;
        }
    }
}
