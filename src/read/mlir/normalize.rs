//! Brings the spellings of every dialect to the one form that [`super::tree`] describes.

use std::sync::Arc;

use super::tree::{Attribute, Attributes, Element, Function, Port, Quantized, Region, Type};
use crate::error::{Location, Result, ensure, invalid};
use crate::tensor::{DType, MAX_RANK};

pub type Entries = Vec<(Arc<str>, Attribute)>;

/// The fields of a convolution's dimension numbers, in the order that both formats store them.
pub const CONVOLUTION_KEYS: [&str; 9] = [
    "input_batch_dimension",
    "input_feature_dimension",
    "input_spatial_dimensions",
    "kernel_input_feature_dimension",
    "kernel_output_feature_dimension",
    "kernel_spatial_dimensions",
    "output_batch_dimension",
    "output_feature_dimension",
    "output_spatial_dimensions",
];

/// No struct of dimension numbers has more. Ops can share one, so a longer one is not copied whole.
const MAX_DIMENSION_FIELDS: usize = 16;

/// The cases of StableHLO's enums, by their numbers in bytecode and in HLO.
pub mod cases {
    pub const COMPARISON_DIRECTION: &[&str] = &["EQ", "NE", "GE", "GT", "LE", "LT"];
    pub const COMPARISON_TYPE: &[&str] = &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"];
    pub const FFT_TYPE: &[&str] = &["FFT", "IFFT", "RFFT", "IRFFT"];
    pub const RNG_ALGORITHM: &[&str] = &["DEFAULT", "THREE_FRY", "PHILOX"];
    pub const RNG_DISTRIBUTION: &[&str] = &["INVALID", "UNIFORM", "NORMAL"];
    pub const TRANSPOSE: &[&str] = &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"];
}

/// Splits `add_v2` into `add` and 2.
pub fn split_version(name: &str) -> Option<(&str, u32)> {
    let (stem, version) = name.rsplit_once("_v")?;
    Some((stem, version.parse().ok()?))
}

pub fn op_name(full: &str) -> &str {
    let name = match full.split_once('.') {
        Some(("vhlo", name)) => split_version(name).map_or(full, |(stem, _)| stem),
        Some(("stablehlo" | "mhlo" | "func" | "builtin", name)) => name,
        Some(("arith" | "chlo", "constant")) => "constant",
        Some(("sdy", "return")) => "return",
        Some(("sdy", "sharding_constraint" | "reshard" | "propagation_barrier")) => "copy",
        Some(("sdy", "sharding_group" | "data_flow_edge")) | Some(("tensor", "cast")) => "copy",
        _ => full,
    };
    match name {
        "copy" | "unrealized_conversion_cast" => "optimization_barrier",
        "topk" => "chlo.top_k",
        "erf" => "chlo.erf",
        "acos" => "chlo.acos",
        "acosh" => "chlo.acosh",
        "asin" => "chlo.asin",
        "asinh" => "chlo.asinh",
        "atanh" => "chlo.atanh",
        "cosh" => "chlo.cosh",
        "sinh" => "chlo.sinh",
        "mulhi" => "chlo.mulhi",
        _ => name,
    }
}

/// Flattens dimension numbers and drops what VHLO marks as unset.
pub fn op_attributes(entries: Entries) -> Attributes {
    let mut flat = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        match value {
            Attribute::Dictionary(fields) if key.ends_with("dimension_numbers") => {
                let fields = fields.iter().take(MAX_DIMENSION_FIELDS);
                flat.extend(fields.map(|(key, value)| (key.clone(), value.clone())));
            }
            Attribute::Type(Type::Other(name)) if &*name == "none" => {}
            _ => flat.push((key, value)),
        }
    }
    flat.into_iter().collect()
}

/// Makes a function of a `func` op's parts. `names` are those in its arguments' locations.
pub fn function(
    attributes: &Attributes,
    body: Region,
    names: Vec<Option<Arc<str>>>,
    value_count: usize,
    location: Location,
) -> Result<Function> {
    let ports = |key, names: Vec<Option<Arc<str>>>| -> Result<Vec<Port>> {
        let dictionaries = attributes.list(key)?;
        let port = |(index, name)| match dictionaries.get(index) {
            Some(Attribute::Dictionary(attributes)) => {
                Port { name, attributes: attributes.clone() }
            }
            _ => Port { name, ..Port::default() },
        };
        Ok(names.into_iter().enumerate().map(port).collect())
    };
    Ok(Function {
        name: attributes.string("sym_name")?.into(),
        is_public: !matches!(attributes.string("sym_visibility"), Ok("private" | "nested")),
        arguments: ports("arg_attrs", names)?,
        results: ports("res_attrs", vec![None; body.results.len()])?,
        body,
        value_count,
        location,
    })
}

/// The width and signedness of an integer type's name: `i8`, `si8`, `ui8`, or quant's `u8`.
pub fn integer_type(name: &str) -> Option<(u32, bool)> {
    let (prefix, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let is_signed = matches!(prefix, "i" | "si");
    (is_signed || matches!(prefix, "u" | "ui")).then_some((bits.parse().ok()?, is_signed))
}

/// The element type of this MLIR name.
pub fn element(name: &str) -> Element {
    Element::Plain(match (name, integer_type(name)) {
        ("f32", _) => DType::F32,
        ("f16", _) => DType::F16,
        ("bf16", _) => DType::BF16,
        ("f64", _) => DType::F64,
        ("complex<f32>", _) => DType::C64,
        ("bool", _) | (_, Some((1, _))) => DType::Bool,
        ("index", _) | (_, Some((64, true))) => DType::I64,
        (_, Some((4, true))) => DType::I4,
        (_, Some((8, true))) => DType::I8,
        (_, Some((16, true))) => DType::I16,
        (_, Some((32, true))) => DType::I32,
        (_, Some((8, false))) => DType::U8,
        (_, Some((16, false))) => DType::U16,
        (_, Some((32, false))) => DType::U32,
        (_, Some((64, false))) => DType::U64,
        _ => return Element::Other(name.into()),
    })
}

pub fn as_element(ty: Type) -> Element {
    match ty {
        Type::Scalar(element) => element,
        other => Element::Other(other.to_string().into()),
    }
}

pub fn complex(part: Type) -> Type {
    Type::Scalar(match as_element(part) {
        Element::Plain(DType::F32) => Element::Plain(DType::C64),
        other => Element::Other(format!("complex<{other}>").into()),
    })
}

pub fn ranked(element: Element, shape: Vec<Option<usize>>) -> Result<Type> {
    ensure!(shape.len() <= MAX_RANK, "rank {} is past the limit of {MAX_RANK}", shape.len());
    Ok(Type::tensor(element, Some(shape)))
}

/// A uniform quantized type as any format spells it.
pub struct QuantizedParts {
    pub storage: Element,
    pub is_signed: bool,
    pub expressed: Element,
    /// The whole range of the storage type if absent.
    pub range: Option<(i64, i64)>,
    pub axis: Option<usize>,
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
}

impl QuantizedParts {
    pub fn into_type(self) -> Result<Type> {
        let Self { storage, is_signed, expressed, range, axis, scales, zero_points } = self;
        let bits = match &storage {
            Element::Plain(dtype) if dtype.is_int() => Some(dtype.bits()),
            Element::Other(name) => integer_type(name).map(|(bits, _)| bits),
            _ => None,
        };
        let (Some(bits @ 2..=32), Element::Plain(expressed)) = (bits, &expressed) else {
            return Ok(Type::Scalar(Element::Other(
                format!("{expressed} stored as {storage}").into(),
            )));
        };
        let storage = match (bits, is_signed) {
            (4, true) => DType::I4,
            (..=8, true) => DType::I8,
            (..=8, false) => DType::U8,
            (..=16, true) => DType::I16,
            (..=16, false) => DType::U16,
            (_, true) => DType::I32,
            (_, false) => DType::U32,
        };
        let lowest = if is_signed { -1i64 << (bits - 1) } else { 0 };
        let whole = lowest..=lowest + ((1 << bits) - 1);
        let (min, max) = range.unwrap_or((lowest, *whole.end()));
        ensure!(
            min < max && whole.contains(&min) && whole.contains(&max),
            "{min}:{max} is not a range of {bits}-bit integers"
        );
        ensure!(
            !scales.is_empty() && scales.len() == zero_points.len(),
            "a quantized type has {} scales and {} zero points",
            scales.len(),
            zero_points.len()
        );
        if let Some(scale) = scales.iter().find(|scale| !scale.is_finite() || **scale <= 0.0) {
            return Err(invalid!("a quantized type has the scale {scale}"));
        }
        let expressed = *expressed;
        let quantized = Quantized { storage, expressed, min, max, axis, scales, zero_points };
        Ok(Type::Scalar(Element::Quantized(Arc::new(quantized))))
    }
}

/// A named location. The outermost name is the framework's scope for the op.
pub fn named(name: Arc<str>, child: Location) -> Location {
    Location { name: Some(name), ..child }
}

/// Folds a call stack or a fused location to its first frame outside installed libraries.
pub fn prefer_user_frame(inner: Location, outer: Location) -> Location {
    let rank = |location: &Location| match &location.file {
        None => 0,
        Some(file) if file.contains("site-packages") || file.contains("dist-packages") => 1,
        Some(_) => 2,
    };
    let name = inner.name.clone().or_else(|| outer.name.clone());
    Location { name, ..if rank(&outer) > rank(&inner) { outer } else { inner } }
}

/// The module's own location for an op if it has a source line, else `place` under its name.
pub fn or_place(given: Location, place: Location) -> Location {
    if given.file.is_some() { given } else { Location { name: given.name, ..place } }
}
