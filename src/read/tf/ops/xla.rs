//! StableHLO inside TensorFlow, as `jax2tf` puts it there.

use bytes::Bytes;

use super::Rule::{Many, One};
use super::{Call, Rules};
use crate::error::{Result, unsupported};
use crate::graph::Value;
use crate::op::Op;
use crate::read::mlir;
use crate::tensor::DType;

pub const RULES: Rules = &[
    ("XlaCallModule", Many(call_module)),
    (
        "XlaDynamicSlice",
        One(|c| c.g.op(Op::DynamicSlice(c.sizes(2)?), &[c.input(0)?, c.input(1)?])),
    ),
    ("XlaDynamicUpdateSlice", One(|c| c.g.op(Op::DynamicUpdateSlice, c.inputs))),
    ("XlaOptimizationBarrier", Many(|c| Ok(c.inputs.to_vec()))),
];

fn call_module(c: &Call) -> Result<Vec<Value>> {
    if c.attrs.list("dim_args_spec").is_some_and(|list| !list.s.is_empty()) {
        return Err(unsupported!(
            "the module is of an early version that passes sizes as arguments"
        ));
    }
    let module = mlir::parse(c.attrs.get::<&Bytes>("module")?.clone(), "XlaCallModule")?;
    // A module for several platforms takes the index of the one that it runs on.
    let platforms = c.attrs.list("platforms").map_or(&[][..], |list| &list.s);
    let cpu = platforms.iter().position(|name| name.eq_ignore_ascii_case(b"cpu")).unwrap_or(0);
    let index = (platforms.len() > 1).then(|| c.g.int_scalar(DType::I32, cpu as i64));
    let arguments: Vec<Value> = index.into_iter().chain(c.inputs.iter().copied()).collect();
    mlir::import::call(c.g, &module, module.main()?, &arguments, c.options)
}
