//! Shapes, layouts and literals.

use hlo2tflite_schema::protobuf::xla::{LiteralProto, ShapeProto};

use crate::error::{Result, ensure, invalid};
use crate::read::mlir::tree::{Attribute, Element, Type};
use crate::read::mlir::{elements, normalize};
use crate::tensor::{Constant, DType, Permutation, Tensor};

const TUPLE: i32 = 13;
const TOKEN: i32 = 17;

/// MLIR's names for XLA's primitive types, by number.
const ELEMENTS: [&str; 37] = [
    "invalid",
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
    "tuple",
    "opaque",
    "complex<f32>",
    "bf16",
    "token",
    "complex<f64>",
    "f8E5M2",
    "f8E4M3FN",
    "i4",
    "ui4",
    "f8E4M3B11FNUZ",
    "f8E5M2FNUZ",
    "f8E4M3FNUZ",
    "i2",
    "ui2",
    "f8E4M3",
    "f8E3M4",
    "1-bit signed",
    "1-bit unsigned",
    "f4E2M1FN",
    "f8E8M0FNU",
    "buffer",
    "f6E3M2FN",
    "f6E2M3FN",
];

/// The protobuf decoder has bounded the depth of tuples.
pub fn ty(shape: &ShapeProto) -> Result<Type> {
    let element = match (shape.element_type, ELEMENTS.get(shape.element_type as usize)) {
        (TUPLE, _) => {
            return shape.tuple_shapes.iter().map(ty).collect::<Result<_>>().map(Type::Tuple);
        }
        (TOKEN, _) => return Ok(Type::Token),
        (_, Some(name)) => normalize::element(name),
        (number, None) => Element::Other(format!("number {number}").into()),
    };
    let is_dynamic = |axis| shape.is_dynamic_dimension.get(axis) == Some(&true);
    let size =
        |(axis, &size): (usize, &i64)| usize::try_from(size).ok().filter(|_| !is_dynamic(axis));
    normalize::ranked(element, shape.dimensions.iter().enumerate().map(size).collect())
}

/// The transpose that puts the axes in their order in memory, if that is not row-major.
pub fn memory_order(shape: &ShapeProto) -> Result<Option<Permutation>> {
    let minor_to_major = shape.layout.as_ref().map_or(&[][..], |layout| &layout.minor_to_major);
    if minor_to_major.is_sorted_by(|a, b| a > b) {
        return Ok(None);
    }
    ensure!(minor_to_major.len() == shape.dimensions.len(), "a layout does not fit its shape");
    Permutation::new(minor_to_major.iter().rev().map(|&axis| axis as usize).collect::<Vec<_>>())
        .map(Some)
}

pub fn shape_of(literal: &LiteralProto) -> Result<&ShapeProto> {
    literal.shape.as_ref().ok_or_else(|| invalid!("a literal has no shape"))
}

/// The `value` of a constant that is not a tuple.
pub fn value(literal: LiteralProto) -> Result<Attribute> {
    let shape = shape_of(&literal)?;
    let order = memory_order(shape)?;
    elements::attribute(&ty(shape)?, |dtype, sizes| match order {
        None => constant(literal, dtype, sizes),
        Some(order) => constant(literal, dtype, &order.apply(sizes))?.transposed(&order.inverse()),
    })
}

fn constant(literal: LiteralProto, dtype: DType, sizes: &[usize]) -> Result<Constant> {
    let data = match dtype {
        DType::Bool | DType::I4 => {
            let bytes = if dtype == DType::Bool { literal.preds } else { literal.s4s };
            return elements::clean_bytes(dtype, Constant::from_bytes(DType::U8, sizes, bytes)?);
        }
        DType::I8 => literal.s8s,
        DType::I16 => literal.s16s,
        DType::I32 => Tensor::new(&[literal.s32s.len()], literal.s32s).bytes().clone(),
        DType::I64 => Tensor::new(&[literal.s64s.len()], literal.s64s).bytes().clone(),
        DType::U8 => literal.u8s,
        DType::U16 => literal.u16s,
        DType::U32 => Tensor::new(&[literal.u32s.len()], literal.u32s).bytes().clone(),
        DType::U64 => Tensor::new(&[literal.u64s.len()], literal.u64s).bytes().clone(),
        DType::F16 => literal.f16s,
        DType::BF16 => literal.bf16s,
        DType::F32 => literal.f32s,
        DType::F64 => literal.f64s,
        DType::C64 => literal.c64s,
    };
    Constant::from_bytes(dtype, sizes, data)
}
