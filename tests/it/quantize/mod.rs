//! Quantization: integer kernels, programs that arrive quantized, and `--quantize`.

mod arriving;
mod calibrated;
mod kernels;
mod weights;

use std::sync::Arc;

use fastrand::Rng;
use hlo2tflite::Result;
use hlo2tflite::eval::{self, random_tensor};
use hlo2tflite::graph::{Graph, Value};
use hlo2tflite::op::{Granularity, Grid, Op, Padding, Quantization, Window};
use hlo2tflite::tensor::Type;
use hlo2tflite::tflite::TensorType;

use crate::common::*;

fn f32s(shape: &[usize]) -> Type {
    Type::new(DType::F32, shape)
}

fn int8(scale: f32, zero_point: i64) -> Grid {
    Grid { storage: DType::I8, scale, zero_point }
}

fn quantize(g: &Graph, x: Value, grid: impl Into<Quantization>) -> Result<Value> {
    g.op(Op::Quantize(Arc::new(grid.into())), &[x])
}

fn dequantize(g: &Graph, x: Value, grid: impl Into<Quantization>) -> Result<Value> {
    g.op(Op::Dequantize(Arc::new(grid.into())), &[x])
}

fn rounded(g: &Graph, x: Value, grid: impl Into<Quantization> + Clone) -> Result<Value> {
    dequantize(g, quantize(g, x, grid.clone())?, grid)
}

/// Normal numbers times `size`.
fn normal(seed: u64, shape: &[usize], size: f64) -> Tensor {
    let numbers = random_tensor(&mut Rng::with_seed(seed), DType::F32, shape).to_f64s();
    Tensor::from_f64s(DType::F32, shape, numbers.into_iter().map(|number| number * size))
}

/// Symmetric, with `count` scales that differ, of about `scale`.
fn scaled(storage: DType, granularity: Granularity, count: usize, scale: f64) -> Quantization {
    let scales = (0..count).map(|index| scale * (1.0 + (index % 5) as f64 / 4.0));
    let scales = Tensor::from_f64s(DType::F32, &[count], scales);
    Quantization::new(
        storage,
        granularity,
        scales.into(),
        Tensor::new(&[count], vec![0; count]).into(),
    )
}

/// Weights that take every stored value.
fn stored_weights(g: &Graph, shape: &[usize], grid: Quantization) -> Result<Value> {
    let mut rng = Rng::with_seed(3);
    let stored = (0..shape.iter().product()).map(|_: usize| rng.i64(grid.range.0..=grid.range.1));
    dequantize(g, g.constant(Tensor::from_i64s(grid.storage, shape, stored)), grid)
}

/// A layer with float weights that keep the size of its input about the same.
fn layer(g: &Graph, op: Op, x: Value, shape: &[usize]) -> Result<Value> {
    let outputs = if matches!(op, Op::DepthwiseConv2d(_)) { shape[3] } else { shape[0] };
    let (seed, inputs) = (g.node_count() as u64, shape.iter().product::<usize>() / outputs);
    let weights = g.constant(normal(seed, shape, 1.0 / (inputs as f64).sqrt()));
    g.op(op, &[x, weights, g.constant(normal(seed + 100, &[outputs], 0.2))])
}

fn conv() -> Op {
    Op::Conv2d(Window::dense(Padding::Same))
}

fn depthwise() -> Op {
    Op::DepthwiseConv2d(Window::dense(Padding::Same))
}

/// The first output as real numbers: the source's, and the file's with each kind of kernels.
fn answers(case: &Case, converted: &Converted, inputs: &[Tensor]) -> (Vec<f64>, [Vec<f64>; 2]) {
    let want = eval::run(&case.program().unwrap().functions[0].graph, inputs).unwrap().remove(0);
    let got = KERNELS.map(|kernels| converted.run(kernels, inputs).remove(0));
    got.iter().for_each(|got| assert_eq!(got.ty(), want.ty(), "{}", converted.model));
    (want.to_f64s(), got.map(|got| got.to_f64s()))
}

fn seeded_inputs(case: &Case) -> Vec<Tensor> {
    eval::sample_inputs(&case.program().unwrap().functions[0].graph, 99).unwrap()
}

/// The greatest difference from the evaluator, with either kind of kernels.
fn worst_error(case: &Case, converted: &Converted, inputs: &[Tensor]) -> f64 {
    let (want, got) = answers(case, converted, inputs);
    assert!(want.iter().any(|&number| number != want[0]), "the answer is constant");
    got.iter().flat_map(|got| got.iter().zip(&want)).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[track_caller]
fn check_within(case: &Case, step: f64) -> Converted {
    let converted = case.convert();
    let error = worst_error(case, &converted, &seeded_inputs(case));
    assert!(error <= step * 1.001, "off by {error}\n{}", converted.model);
    converted
}

fn decibels(want: &[f64], got: &[f64]) -> f64 {
    let noise: f64 = want.iter().zip(got).map(|(a, b)| (a - b).powi(2)).sum();
    10.0 * (want.iter().map(|a| a * a).sum::<f64>() / noise).log10()
}

/// The lower signal-to-noise ratio of the two kinds of kernels.
fn snr(case: &Case, converted: &Converted, inputs: &[Tensor]) -> f64 {
    let (want, got) = answers(case, converted, inputs);
    got.iter().map(|got| decibels(&want, got)).min_by(f64::total_cmp).unwrap()
}

#[track_caller]
fn check_snr(case: &Case, least: f64) -> Converted {
    let converted = case.convert();
    let reached = snr(case, &converted, &seeded_inputs(case));
    assert!(reached >= least, "{reached} dB\n{:?}\n{}", converted.notes, converted.model);
    converted
}

/// The element type of one operand of each operator of this name.
fn operand_types(converted: &Converted, name: &str, position: usize) -> Vec<TensorType> {
    let operators = converted.model.operators().filter(|(_, op)| op.operation.name() == name);
    operators.map(|(graph, op)| graph.input_of(op, position).unwrap().element).collect()
}
