//! Random numbers, from LiteRT's own generators.

use std::sync::Arc;

use super::movement::result_shape;
use super::site::Site;
use super::table::Import::{Many, One};
use super::table::Table;
use crate::error::{Result, ensure, unsupported};
use crate::graph::{Graph, Value, Values};
use crate::op::{Op, Opaque};
use crate::tensor::{DType, Dim, Type};
use crate::tflite::{Code, Operation, schema};

pub(super) const OPS: Table = &[("rng", One(rng)), ("rng_bit_generator", Many(bits))];

fn builtin(
    g: &Graph,
    operation: Operation,
    inputs: &[Value],
    results: Vec<Type>,
) -> Result<Values> {
    let has_effects = operation.code != Code::StablehloRngBitGenerator;
    g.push(Op::Opaque(Arc::new(Opaque { operation, results, has_effects })), inputs, Vec::new())
}

/// With no seeds, the runtime draws its own.
fn seeded(site: &Site, code: Code) -> Result<Operation> {
    let (seed, seed2) = (site.attributes.int_or("seed", 0)?, site.attributes.int_or("seed2", 0)?);
    Ok(Operation::new(code, schema::RandomOptions { seed, seed2 }))
}

/// `F32` draws of `RandomUniform` or `RandomStandardNormal`.
fn draws(site: &Site, code: Code, shape: Value) -> Result<Value> {
    let ty = Type::new(DType::F32, result_shape(site, shape)?);
    Ok(builtin(site.g, seeded(site, code)?, &[site.g.sizes(DType::I32, &ty.shape)], vec![ty])?[0])
}

/// A composite whose operand is the shape.
pub(super) fn composite(site: &Site, code: Code) -> Result<Value> {
    let [shape] = site.inputs()?;
    site.g.convert(draws(site, code, shape)?, site.dtype()?)
}

fn rng(site: &Site) -> Result<Value> {
    let (g, [a, b, shape], dtype) = (site.g, site.inputs()?, site.dtype()?);
    let (a, b) = (g.convert(a, DType::F32)?, g.convert(b, DType::F32)?);
    let scaled = match site.attributes.string("rng_distribution")? {
        "NORMAL" => g.mul(draws(site, Code::RandomStandardNormal, shape)?, b)?,
        _ => g.mul(draws(site, Code::RandomUniform, shape)?, g.sub(b, a)?)?,
    };
    g.convert(g.add(if dtype.is_float() { scaled } else { g.floor(scaled)? }, a)?, dtype)
}

pub(super) fn multinomial(site: &Site) -> Result<Value> {
    let (g, [logits, count]) = (site.g, site.inputs()?);
    ensure!(g.rank(logits) == 2, "{} is not a batch of logits", g.ty(logits));
    let count: Dim = g.read_dims(g.to_scalar(count)?, 0)?.remove(0);
    let ty = Type::new(DType::I64, [&g.shape(logits)[0], &count]);
    let inputs = [g.convert(logits, DType::F32)?, g.size(DType::I32, &count)];
    g.convert(builtin(g, seeded(site, Code::Multinomial)?, &inputs, vec![ty])?[0], site.dtype()?)
}

pub(super) fn bits(site: &Site) -> Result<Vec<Value>> {
    let (g, ([state], _), dtype) = (site.g, site.leading()?, site.result(1)?.dtype()?);
    let (algorithm, most_words) = match site.attributes.string("rng_algorithm") {
        Ok("THREE_FRY") => (2, 2),
        Ok("PHILOX") => (1, 3),
        _ => (0, 3),
    };
    let words = g.ty(state).elements().size().filter(|words| (2..=most_words).contains(words));
    if words.is_none() || g.dtype(state) != DType::U64 || g.rank(state) != 1 || !dtype.is_int() {
        return Err(unsupported!("LiteRT makes integers from a state of two or three u64"));
    }
    let drawn = Type::new(if dtype.bits() > 32 { DType::U64 } else { DType::U32 }, site.shape(1)?);
    let options = schema::StablehloRngBitGeneratorOptions { algorithm };
    let operation = Operation::new(Code::StablehloRngBitGenerator, options);
    site.as_results(&builtin(g, operation, &[state], vec![g.ty(state).clone(), drawn])?)
}
