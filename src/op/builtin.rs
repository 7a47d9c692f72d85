//! Which builtin computes an op.

use super::{Binary, Comparison, Op, Reduction, ResizeKind, Unary};
use crate::tensor::DType;
use crate::tflite::Code;

/// The builtin that computes `op` on data of this type, if the table lets it. Where two can serve
/// (`PAD` and `PADV2`, `SLICE` and `STRIDED_SLICE`), their rows are equal and this gives the first.
pub fn builtin_of(op: &Op, dtype: DType) -> Option<Code> {
    let logical = dtype == DType::Bool;
    Some(match op {
        Op::Unary(unary) => return of_unary(*unary),
        Op::Binary(binary) => return of_binary(*binary, dtype),
        Op::Compare { total_order: true, .. } if dtype.is_float() => return None,
        Op::Compare { comparison, .. } => match comparison {
            Comparison::Eq => Code::Equal,
            Comparison::Ne => Code::NotEqual,
            Comparison::Lt => Code::Less,
            Comparison::Le => Code::LessEqual,
            Comparison::Gt => Code::Greater,
            Comparison::Ge => Code::GreaterEqual,
        },
        Op::Select => Code::SelectV2,
        Op::Convert(_) => Code::Cast,
        Op::Bitcast(_) => Code::Bitcast,
        Op::Quantize(_) => Code::Quantize,
        Op::Dequantize(_) => Code::Dequantize,
        Op::Reshape(_) => Code::Reshape,
        Op::Transpose(_) => Code::Transpose,
        Op::Broadcast(_) => Code::BroadcastTo,
        Op::Slice(_) | Op::DynamicSlice(_) => Code::Slice,
        Op::Concat { .. } => Code::Concatenation,
        Op::Pad(_) => Code::Pad,
        Op::MirrorPad { .. } => Code::MirrorPad,
        Op::Reverse(_) => Code::ReverseV2,
        Op::Iota(_) => Code::Range,
        Op::DynamicUpdateSlice => Code::DynamicUpdateSlice,
        Op::SpaceToDepth(_) => Code::SpaceToDepth,
        Op::DepthToSpace(_) => Code::DepthToSpace,
        Op::Reduce { reduction, .. } => match reduction {
            Reduction::Max | Reduction::Sum if logical => Code::ReduceAny,
            Reduction::Min | Reduction::Product if logical => Code::ReduceAll,
            Reduction::Sum => Code::Sum,
            Reduction::Product => Code::ReduceProd,
            Reduction::Max => Code::ReduceMax,
            Reduction::Min => Code::ReduceMin,
            Reduction::Mean => Code::Mean,
        },
        Op::ArgExtreme { greatest: true, .. } => Code::ArgMax,
        Op::ArgExtreme { greatest: false, .. } => Code::ArgMin,
        Op::Scan { reduction: Reduction::Sum, .. } => Code::Cumsum,
        Op::Softmax { .. } => Code::Softmax,
        Op::TopK(_) => Code::TopkV2,
        Op::Conv2d(_) => Code::Conv2d,
        Op::DepthwiseConv2d(_) => Code::DepthwiseConv2d,
        Op::TransposeConv2d { .. } => Code::TransposeConv,
        Op::Conv3d(_) => Code::Conv3d,
        Op::Pool2d { reduction: Reduction::Max, .. } => Code::MaxPool2d,
        Op::Pool2d { .. } => Code::AveragePool2d,
        Op::Resize { kind: ResizeKind::Bilinear, .. } => Code::ResizeBilinear,
        Op::Resize { kind: ResizeKind::Nearest, .. } => Code::ResizeNearestNeighbor,
        Op::FullyConnected => Code::FullyConnected,
        Op::BatchMatMul { .. } => Code::BatchMatmul,
        Op::Take { .. } => Code::Gather,
        Op::GatherNd => Code::GatherNd,
        Op::ScatterNd(_) => Code::ScatterNd,
        Op::Opaque(opaque) => opaque.operation.code,
        Op::While => Code::While,
        Op::If => Code::If,
        Op::Case => Code::StablehloCase,
        Op::Composite { .. } => Code::StablehloComposite,
        Op::ReadVariable { .. } => Code::ReadVariable,
        Op::AssignVariable { .. } => Code::AssignVariable,
        _ => return None,
    })
}

fn of_unary(unary: Unary) -> Option<Code> {
    macro_rules! same_name {
        ($($name:ident)*) => {
            match unary {
                $(Unary::$name => Some(Code::$name),)*
                Unary::Not => Some(Code::LogicalNot),
                Unary::LeakyRelu(_) => Some(Code::LeakyRelu),
                Unary::GeluTanh => Some(Code::Gelu),
                _ => None,
            }
        };
    }
    same_name! {
        Abs Neg Sign Square Floor Ceil Round Sqrt Rsqrt Exp Log Sin Cos Tanh Logistic Real Imag
        Relu Relu6 ReluN1To1 Elu HardSwish Gelu
    }
}

fn of_binary(binary: Binary, dtype: DType) -> Option<Code> {
    let logical = dtype == DType::Bool;
    Some(match binary {
        Binary::Or | Binary::Add | Binary::Max if logical => Code::LogicalOr,
        Binary::And | Binary::Mul | Binary::Min if logical => Code::LogicalAnd,
        Binary::Xor if logical => Code::NotEqual,
        Binary::Add => Code::Add,
        Binary::Sub => Code::Sub,
        Binary::Mul => Code::Mul,
        Binary::Div if dtype.is_float() => Code::Div,
        Binary::TruncDiv => Code::Div,
        Binary::FloorDiv => Code::FloorDiv,
        Binary::FloorMod => Code::FloorMod,
        Binary::Pow => Code::Pow,
        Binary::Max => Code::Maximum,
        Binary::Min => Code::Minimum,
        Binary::Atan2 => Code::Atan2,
        Binary::SquaredDifference => Code::SquaredDifference,
        Binary::Prelu => Code::Prelu,
        Binary::Xor => Code::BitwiseXor,
        Binary::ShiftRightArithmetic => Code::RightShift,
        _ => return None,
    })
}
