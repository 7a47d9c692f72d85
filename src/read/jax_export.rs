//! Serialized `jax.export.Exported`: a module, and what it takes to call it.

use bytes::Bytes;
use hlo2tflite_schema::flatbuffers::jax_export::{AbstractValueRef, ExportedRef};
use planus::{ReadAsRoot, Vector};
use rustc_hash::FxHashMap;

use super::interface::{Declared, Interface};
use super::mlir::tree::TensorType;
use super::mlir::{bytecode, normalize};
use crate::error::{Error, Result, ensure, invalid};
use crate::tensor::{Dim, MAX_RANK};

/// MLIR's names for JAX's element types, by number. The rest are 8-bit floats and random keys.
const ELEMENTS: [&str; 17] = [
    "i1",
    "i8",
    "i16",
    "i32",
    "i64",
    "ui8",
    "ui16",
    "ui32",
    "ui64",
    "f16",
    "f32",
    "f64",
    "complex<f32>",
    "complex<f64>",
    "bf16",
    "i4",
    "ui4",
];

/// A random key of the default kind, which the module sees as two `ui32`s.
const THREEFRY_KEY: u8 = 27;

/// JAX numbers arguments in 16 bits.
const MAX_ARGUMENTS: usize = 1 << 16;

/// The longest expression for a size that is compared with others.
const MAX_EXPRESSION: usize = 256;

/// The bytecode of the module, if `data` is an export.
pub fn module(data: &Bytes) -> Option<Bytes> {
    let module = ExportedRef::read_as_root(data).ok()?.mlir_module_serialized().ok()??;
    module.starts_with(bytecode::MAGIC).then(|| data.slice_ref(module))
}

fn corrupt(error: planus::Error) -> Error {
    invalid!("the jax.export file is cut short or corrupt: {error}")
}

pub fn interface(data: &Bytes) -> Result<Interface> {
    let exported = ExportedRef::read_as_root(data).map_err(corrupt)?;
    let platforms = exported.platforms().map_err(corrupt)?;
    let is_cpu =
        |name: planus::Result<&str>| name.is_ok_and(|name| name.eq_ignore_ascii_case("cpu"));
    let platform = platforms.into_iter().flatten().take(u8::MAX.into()).position(is_cpu);

    let kept = exported.module_kept_var_idx().map_err(corrupt)?;
    let mut symbols = FxHashMap::default();
    let declare = |value| declared(value, &mut symbols);
    let mut arguments: Vec<Declared> =
        abstract_values(exported)?.into_iter().map(declare).collect::<Result<_>>()?;
    for position in kept.into_iter().flatten() {
        let argument = arguments.get_mut(usize::from(position));
        argument
            .ok_or_else(|| invalid!("the jax.export file has no argument {position}"))?
            .is_kept = true;
    }
    Ok(Interface { platform, arguments, ..Interface::default() })
}

fn abstract_values(exported: ExportedRef<'_>) -> Result<Vec<AbstractValueRef<'_>>> {
    let listed = exported.in_avals().map_err(corrupt)?.unwrap_or(Vector::new_empty());
    let unique = exported.unique_avals().map_err(corrupt)?.unwrap_or(Vector::new_empty());
    let indices = exported.in_avals_idxs().map_err(corrupt)?.unwrap_or(Vector::new_empty());
    ensure!(
        listed.len().max(indices.len()) <= MAX_ARGUMENTS,
        "the jax.export file has too many arguments"
    );
    if indices.is_empty() {
        return listed.iter().map(|value| value.map_err(corrupt)).collect();
    }
    let value = |index: u32| {
        unique
            .get(index as usize)
            .ok_or_else(|| invalid!("the jax.export file has no type {index}"))
    };
    indices.iter().map(|index| value(index)?.map_err(corrupt)).collect()
}

/// Sizes with the same expression get the same symbol. JAX's dimension variables are at least 1.
fn declared<'a>(
    value: AbstractValueRef<'a>,
    symbols: &mut FxHashMap<&'a str, Dim>,
) -> Result<Declared> {
    let mut shape = Vec::new();
    for size in value.shape().map_err(corrupt)?.into_iter().flatten() {
        let size = size.map_err(corrupt)?;
        ensure!(
            shape.len() < MAX_RANK && size.len() <= MAX_EXPRESSION,
            "the jax.export file has too long a shape"
        );
        let is_variable = size.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        shape.push(match size.parse::<u32>() {
            Ok(size) => i64::from(size).into(),
            Err(_) => {
                symbols.entry(size).or_insert_with(|| Dim::at_least(is_variable.into())).clone()
            }
        });
    }
    let element = match value.dtype().map_err(corrupt)? {
        THREEFRY_KEY => {
            shape.push(2i64.into());
            "ui32"
        }
        number => ELEMENTS.get(usize::from(number)).unwrap_or(&"of 8-bit floats or random keys"),
    };
    let sizes = shape.iter().map(Dim::size).collect();
    let ty = TensorType { element: normalize::element(element), shape: Some(sizes) };
    Ok(Declared { ty, shape, is_kept: false })
}
