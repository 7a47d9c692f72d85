//! Operators that absorb their neighbours, outputs that need copies, and the traps of control flow.

use hlo2tflite::graph::{Function, Graph, Program, Value, Variable};
use hlo2tflite::op::{Comparison, Op, Reduction, Unary};
use hlo2tflite::tensor::{Dim, Type};
use hlo2tflite::{Result, emit, write};

use crate::common::*;

fn f32s(shape: &[usize]) -> Type {
    Type::new(DType::F32, shape)
}

fn weights(g: &Graph, dtype: DType, shape: &[usize]) -> Value {
    g.constant(hlo2tflite::eval::random_tensor(&mut fastrand::Rng::with_seed(7), dtype, shape))
}

fn is_positive(g: &Graph, x: Value) -> Result<Value> {
    let sum = g.reduce_away(Reduction::Sum, x, &Vec::from_iter(0..g.rank(x)))?;
    g.op(Comparison::Gt, &[sum, g.scalar(DType::F32, 0.0)])
}

fn count_to(
    g: &Graph,
    turns: i64,
    state: &[Value],
    step: impl FnOnce(&[Value]) -> Result<Vec<Value>>,
    types: &[Type],
) -> Result<Vec<Value>> {
    let types = [&[Type::scalar(DType::I32)], types].concat();
    let condition = g.region(&types, |s| {
        Ok(vec![g.op(Comparison::Lt, &[s[0], g.int_scalar(DType::I32, turns)])?])
    })?;
    let body = g.region(&types, |s| Ok([vec![g.add(s[0], 1.0)?], step(&s[1..])?].concat()))?;
    let initial = [&[g.int_scalar(DType::I32, 0)], state].concat();
    Ok(g.push(Op::While, &initial, vec![condition, body])?[1..].to_vec())
}

#[test]
fn an_activation_fuses_only_when_it_is_the_sole_use() {
    for unary in [Unary::Relu, Unary::Relu6, Unary::ReluN1To1] {
        let case = |keep_product: bool| {
            Case::graph(&[f32s(&[40]), f32s(&[40])], move |g, x| {
                let product = g.mul(g.exp(x[0])?, x[1])?;
                Ok([g.op(unary, &[product])?]
                    .into_iter()
                    .chain(keep_product.then_some(product))
                    .collect())
            })
        };
        assert_eq!(case(false).check().ops(), ["EXP", "MUL"]);
        assert_eq!(case(true).check().ops().len(), 3);
    }
}

#[test]
fn a_second_activation_does_not_replace_the_first() {
    let case = Case::graph(&[f32s(&[40]), f32s(&[40])], |g, x| {
        Ok(vec![g.op(Unary::ReluN1To1, &[g.op(Unary::Relu, &[g.add(x[0], x[1])?])?])?])
    });
    case.check();
}

#[test]
fn a_reduction_drops_its_own_axes() {
    for axes in [&[1][..], &[0, 2], &[0, 1, 2]] {
        let case = Case::graph(&[f32s(&[2, 3, 4])], |g, x| {
            Ok(vec![g.reduce_away(Reduction::Sum, x[0], axes)?])
        });
        assert_eq!(case.check().ops(), ["SUM"]);
    }
    let other_shape = Case::graph(&[f32s(&[2, 3, 4])], |g, x| {
        Ok(vec![g.reshape(g.reduce(Reduction::Sum, x[0], &[1])?, [4, 2])?])
    });
    assert_eq!(other_shape.check().ops(), ["SUM", "RESHAPE"]);
}

#[test]
fn leading_ones_are_left_to_the_kernel_except_on_a_gpu() {
    let case = || {
        Case::graph(&[f32s(&[2, 3, 4]), f32s(&[4])], |g, x| {
            Ok(vec![g.add(x[0], g.with_rank(x[1], 3)?)?])
        })
    };
    assert_eq!(case().check().ops(), ["ADD"]);
    assert_eq!(case().flags("--target gpu").check().ops(), ["RESHAPE", "ADD"]);
    Case::graph(&[f32s(&[3, 4]), f32s(&[4])], |g, x| {
        Ok(vec![g.add(g.with_rank(x[0], 3)?, g.with_rank(x[1], 3)?)?])
    })
    .check();
}

#[test]
fn a_dense_layer_needs_no_zero_bias() {
    let case = Case::graph(&[f32s(&[2, 3, 4])], |g, x| {
        let bias = g.filled(DType::F32, &[5.into()], 0.0)?;
        Ok(vec![g.op(Op::FullyConnected, &[x[0], weights(g, DType::F32, &[5, 4]), bias])?])
    });
    let converted = case.check();
    assert_eq!(converted.model.subgraphs[0].operators[0].inputs[2], None);
    assert!(converted.delegation().left.is_empty());
}

#[test]
fn every_output_has_its_own_tensor() {
    let dynamic = |dims: &[Option<usize>]| {
        Type::new(DType::F32, dims.iter().map(|size| size.map_or(Dim::at_least(1), Dim::from)))
    };
    for ty in
        [f32s(&[]), f32s(&[2, 3]), f32s(&[0, 3]), dynamic(&[None, Some(3)]), dynamic(&[None, None])]
    {
        let case = Case::graph(&[ty], |g, x| {
            let y = g.exp(x[0])?;
            Ok(vec![x[0], y, y, weights(g, DType::F32, &[3]), weights(g, DType::I32, &[])])
        });
        let converted = case.sizes(&[2, 5]).check();
        let graph = &converted.model.subgraphs[0];
        let names: Vec<_> = graph
            .inputs
            .iter()
            .chain(&graph.outputs)
            .map(|&tensor| &graph.tensors[tensor].name)
            .collect();
        assert_eq!(names, ["x0", "y0", "y1", "y2", "y3", "y4"]);
        assert!(graph.outputs.iter().all(|&tensor| graph.tensors[tensor].data.is_none()));
    }
}

#[test]
fn a_large_splat_is_not_stored() {
    let case = Case::graph(&[f32s(&[1, 300])], |g, x| {
        Ok(vec![g.concat(&[x[0], g.filled(DType::F32, &[300.into(), 300.into()], 2.5)?], 0)?])
    });
    assert!(case.check().bytes.len() < 2000);
}

#[test]
fn a_tensor_past_the_kernels_limit_is_refused() {
    let case = Case::graph(&[], |g, _| {
        Ok(vec![g.filled(DType::F32, &[100_000.into(), 100_000.into()], 1.0)?])
    });
    assert!(case.refusal().contains("2^31"));
}

#[test]
fn a_loop_may_swap_repeat_and_capture() {
    let ty = f32s(&[3]);
    let case = Case::graph(&[ty.clone(), ty.clone(), ty.clone()], |g, x| {
        let captured = g.exp(x[2])?;
        let step = |s: &[Value]| {
            let sum = g.add(s[2], captured)?;
            Ok(vec![s[1], s[0], sum, sum, s[4], captured, weights(g, DType::F32, &[3])])
        };
        count_to(g, 3, &[x[0], x[1], x[0], x[0], x[1], x[0], x[1]], step, &vec![ty.clone(); 7])
    });
    assert_eq!(case.check().count("WHILE"), 1);
}

#[test]
fn a_loop_s_state_may_grow_from_nothing() {
    let case = Case::graph(&[f32s(&[1, 2])], |g, x| {
        let empty = g.filled(DType::F32, &[0.into(), 2.into()], 0.0)?;
        let growing = Type::new(DType::F32, [Dim::unknown(), 2.into()]);
        count_to(g, 3, &[empty], |s| Ok(vec![g.concat(&[s[0], x[0]], 0)?]), &[growing])
    });
    case.check();
}

#[test]
fn a_branch_may_give_captures_constants_and_repeats() {
    let case = Case::graph(&[f32s(&[3]), f32s(&[3])], |g, x| {
        let constant = weights(g, DType::F32, &[3]);
        let first = g.region(&[], |_| Ok(vec![x[1], x[1], constant, constant]))?;
        let second = g.region(&[], |_| g.exp(x[0]).map(|y| vec![y, constant, y, x[0]]))?;
        Ok(g.push(Op::If, &[is_positive(g, x[0])?], vec![first, second])?.to_vec())
    });
    let inputs = |sign: f32| {
        [Tensor::new(&[3], vec![sign; 3]), Tensor::new(&[3], vec![4f32, 5.0, 6.0 * sign])]
    };
    case.inputs(inputs(1.0)).inputs(inputs(-1.0)).inputs(inputs(2.0)).check();
}

#[test]
fn nested_regions_capture_through_each_other() {
    let case = Case::graph(&[f32s(&[3]), f32s(&[3])], |g, x| {
        let step = |s: &[Value]| {
            let first = g.region(&[], |_| Ok(vec![g.sub(s[0], g.exp(x[1])?)?]))?;
            let second = g.region(&[], |_| Ok(vec![g.add(s[0], 1.5)?]))?;
            Ok(g.push(Op::If, &[is_positive(g, s[0])?], vec![first, second])?.to_vec())
        };
        count_to(g, 6, &x[..1], step, &[f32s(&[3])])
    });
    case.check();
}

#[test]
fn a_case_takes_the_last_branch_out_of_range() {
    let case = Case::graph(&[Type::scalar(DType::I32), f32s(&[2])], |g, x| {
        let scaled = |factor: f64| g.region(&[], |_| Ok(vec![g.mul(x[1], factor)?, x[1]]));
        Ok(g.push(Op::Case, &x[..1], vec![scaled(1.0)?, scaled(2.0)?, scaled(3.0)?])?.to_vec())
    });
    let run = |case: Case<'static>, index: i32| {
        case.inputs([Tensor::new(&[], vec![index]), Tensor::new(&[2], vec![1f32, 2.0])])
    };
    [0, 1, 2, 3, -1].into_iter().fold(case, run).check();
}

#[test]
fn a_composite_runs_its_decomposition() {
    let case = Case::graph(&[f32s(&[3])], |g, x| {
        let body = g.region(&[f32s(&[3])], |p| Ok(vec![g.exp(p[0])?, p[0]]))?;
        Ok(g.push(Op::Composite { name: "my.op".into(), attributes: [].into() }, x, vec![body])?
            .to_vec())
    });
    assert_eq!(case.flags("--keep-composite my.op").check().count("STABLEHLO_COMPOSITE"), 1);
}

fn counter() -> Result<Program> {
    let function = |key: &str, adds: bool| -> Result<Function> {
        let mut graph = Graph::new();
        let x = graph.parameter(f32s(&[2]))?;
        let before = graph.op(Op::ReadVariable { variable: 0, ty: f32s(&[2]) }, &[])?;
        let sum = graph.add(before, x)?;
        if adds {
            graph.push(Op::AssignVariable { variable: 0 }, &[sum], Vec::new())?;
        }
        graph.finish(vec![x], vec![before, sum]);
        Ok(Function {
            key: key.into(),
            inputs: vec!["x".into()],
            outputs: vec!["before".into(), "sum".into()],
            graph,
        })
    };
    let variables = vec![Variable {
        name: "total".into(),
        initial: Tensor::new(&[2], vec![10f32, 20.0]).into(),
    }];
    Ok(Program {
        functions: vec![function("add", true)?, function("peek", false)?],
        variables,
        ..Program::default()
    })
}

#[test]
fn signatures_share_variables_that_are_initialized_once() {
    let run =
        |case: Case<'static>, key| case.signature(key).inputs([Tensor::new(&[2], vec![1f32, 2.0])]);
    ["add", "add", "peek", "add", "peek"].into_iter().fold(Case::with(|_| counter()), run).check();
}

#[test]
fn an_operator_too_new_for_the_runtime_is_refused() {
    let program = counter().unwrap();
    let refusal = emit::emit(&program, &options("--runtime-version 2.5")).unwrap_err().to_string();
    assert!(refusal.contains("READ_VARIABLE version 1 needs runtime 2.6.0"), "{refusal}");
    let model = emit::emit(&program, &options("--runtime-version 2.6")).unwrap();
    let metadata = Converted::from_bytes(write::to_bytes(&model).unwrap()).model.metadata;
    assert_eq!(
        metadata,
        [("min_runtime_version".into(), b"2.6.0\0\0\0\0\0\0\0\0\0\0\0"[..].into())]
    );
}

#[test]
fn a_widened_constant_may_be_an_output() {
    let case = Case::graph(&[f32s(&[3000])], |g, x| {
        let wide = g.convert(weights(g, DType::F16, &[3000]), DType::F32)?;
        let first =
            g.region(&[], |_| Ok(vec![g.convert(weights(g, DType::BF16, &[3000]), DType::F32)?]))?;
        let second =
            g.region(&[], |_| Ok(vec![g.convert(weights(g, DType::F16, &[3000]), DType::F32)?]))?;
        let chosen =
            g.push(Op::If, &[is_positive(g, g.neg(g.abs(x[0])?)?)?], vec![first, second])?[0];
        Ok(vec![wide, g.add(wide, x[0])?, chosen])
    });
    assert!(case.check().count("DEQUANTIZE") > 0);
}

#[test]
fn a_branch_may_give_what_kernels_compute_before_the_run() {
    let case = Case::graph(&[Type::new(DType::F32, [Dim::at_least(1)])], |g, x| {
        let branch = |number: i32| {
            let splat = |dtype| g.filled(dtype, &[20_000.into()], number.into());
            let size = g.size(DType::I32, &(&g.shape(x[0])[0] * number));
            g.region(&[], |_| Ok(vec![splat(DType::F32)?, splat(DType::U64)?, size]))
        };
        Ok(g.push(Op::If, &[is_positive(g, x[0])?], vec![branch(2)?, branch(3)?])?.to_vec())
    });
    let run = |case: Case<'static>, x: &[f32]| case.inputs([Tensor::new(&[x.len()], x.to_vec())]);
    [&[1.0][..], &[1.0], &[-1.0, 0.5], &[2.0, 3.0]].into_iter().fold(case, run).check();
}

#[test]
fn a_reshaped_tensor_is_not_overwritten_before_its_other_readers_run() {
    for dtype in [DType::F32, DType::I32] {
        let copies = |is_read_later: bool| {
            let types = [[6, 4], [6, 4], [3, 8], [3, 8]].map(|shape| Type::new(dtype, shape));
            let case = Case::graph(&types, |g, x| {
                let shared = g.add(g.max(x[0], x[1])?, x[1])?;
                let later = g.mul(g.reshape(shared, [3, 8])?, g.slice_axis(x[2], 1, 0, 1)?)?;
                let later = g.reshape(g.max(later, x[3])?, [6, 4])?;
                Ok(vec![g.min(if is_read_later { shared } else { x[0] }, later)?])
            });
            case.flags("--disable-rewrite sink-reshape").check().count("TRANSPOSE")
        };
        assert_eq!([copies(true), copies(false)], [1, 0]);
    }
}

#[test]
fn an_operand_that_is_plainly_zero_or_one_keeps_its_shape() {
    let types = [Type::new(DType::F32, [3, 4]), Type::new(DType::F32, [1, 4])];
    Case::graph(&types, |g, x| {
        let (zeros, power) = (g.mul(x[0], 0.0)?, g.exp(x[0])?);
        let uniform = [zeros, g.cos(zeros)?, g.sub(x[0], x[0])?, g.div(power, power)?];
        let bounded = uniform.into_iter().flat_map(|all| [g.min(all, x[1]), g.max(x[1], all)]);
        bounded.collect()
    })
    .check();
}
