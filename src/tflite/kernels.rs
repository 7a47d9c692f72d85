//! The kernel table: which builtin serves an op, what that builtin computes rightly, and which
//! delegates take it. Types are those of plain tensors; kernels read 8-bit ones as quantized, and many
//! crash or give zeros on them.

use super::Code;
use crate::op::{Binary, Comparison, Op, Reduction, ResizeKind, Unary};
use crate::tensor::DType;

/// XNNPACK takes no higher rank, and on some ops fails the whole model rather than decline.
pub const XNNPACK_RANK: usize = 6;
pub const GPU_RANK: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// What today's LiteRT computes.
    pub current: Limits,
    /// What TensorFlow Lite 2.14 computes too.
    pub portable: Limits,
    /// Whether XNNPACK takes it on floats, given constant parameters.
    pub xnnpack: bool,
    /// Whether a GPU back end takes it, up to [`GPU_RANK`].
    pub gpu: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Of the operand that holds the data.
    pub types: Types,
    pub max_rank: usize,
}

/// A set of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u16);

impl Types {
    pub fn contains(self, dtype: DType) -> bool {
        self.0 & (1 << dtype as u16) != 0
    }

    const fn with(mut self, mut dtypes: &[DType]) -> Self {
        while let [first, rest @ ..] = dtypes {
            self.0 |= 1 << *first as u16;
            dtypes = rest;
        }
        self
    }
}

const NONE: Types = Types(0);
const BOOL: Types = NONE.with(&[DType::Bool]);
const FLOAT: Types = NONE.with(&[DType::F32]);
const WORDS: Types = FLOAT.with(&[DType::I32]);
const ARITHMETIC: Types = WORDS.with(&[DType::I64]);
const ORDERED: Types = ARITHMETIC.with(&[DType::I8, DType::U8, DType::I16]);
const CLASSIC: Types = ORDERED.with(&[DType::Bool]);
const COPIED: Types = CLASSIC.with(&[DType::F16, DType::BF16]);
const CAST: Types = COPIED.with(&[DType::U16, DType::U32, DType::F64, DType::C64]);
const ANY: Types = CAST.with(&[DType::U64]);

/// The row of `code`. A builtin that no op maps to has no types, only its delegates.
pub fn kernel(code: Code) -> Kernel {
    use {Code::*, DType::*};
    let both = |types: Types| (types, types);
    let (current, portable) = match code {
        Add | Sub | Mul | FloorMod | Neg | Sum | Cumsum => both(ARITHMETIC),
        Less | LessEqual | Greater | GreaterEqual => both(ARITHMETIC),
        Equal | NotEqual => both(ARITHMETIC.with(&[Bool])),
        Div | Sign | SquaredDifference => both(WORDS),
        // On floats it divides in double precision, which can floor to another number.
        FloorDiv => both(NONE.with(&[I32])),
        Abs => (WORDS, FLOAT),
        Maximum | Minimum | ReduceMax | ReduceMin | ReduceProd => both(ORDERED),
        ArgMax | ArgMin => both(WORDS.with(&[I8, U8, Bool])),
        TopkV2 => both(ARITHMETIC),
        LogicalAnd | LogicalOr | LogicalNot | ReduceAny | ReduceAll => both(BOOL),
        BitwiseXor => both(NONE.with(&[I8, U8, I16, I32, U32])),
        Fill => both(NONE.with(&[F32, I32])),
        RightShift | Range => both(NONE.with(&[I32])),
        Real | Imag => both(NONE.with(&[C64])),
        // POW takes integers too, but computes them through floats and does not wrap.
        Pow | Square | Floor | Ceil | Round | Sqrt | Rsqrt | Exp | Log | Sin | Cos | Tanh => {
            both(FLOAT)
        }
        Logistic | Relu | Relu6 | ReluN1To1 | LeakyRelu | Elu | HardSwish | Gelu | Prelu => {
            both(FLOAT)
        }
        Atan2 | Mean | Softmax | FullyConnected | BatchMatmul | ResizeBilinear => both(FLOAT),
        Conv2d | DepthwiseConv2d | TransposeConv | Conv3d | MaxPool2d | AveragePool2d => {
            both(FLOAT)
        }
        Cast => both(CAST),
        Reshape | Bitcast | BroadcastTo => both(ANY),
        Transpose => (ANY, CLASSIC),
        Slice | StridedSlice | SelectV2 => (ANY, CLASSIC.with(&[U32])),
        MirrorPad => (ANY, ORDERED),
        DynamicUpdateSlice => (ANY, ARITHMETIC.with(&[I8, Bool])),
        Tile => (ANY, ARITHMETIC.with(&[I8, U8, Bool])),
        Pad | Padv2 | GatherNd => (COPIED, ORDERED),
        Gather | ReverseV2 => (COPIED, CLASSIC),
        Concatenation => (COPIED.with(&[U32]), CLASSIC.with(&[U32])),
        ScatterNd | SpaceToDepth | DepthToSpace => both(ARITHMETIC.with(&[I8, U8])),
        ResizeNearestNeighbor => (WORDS.with(&[I8, U8, I16]), FLOAT.with(&[I8, U8, I16])),
        _ => both(NONE),
    };
    let (max_rank, portable_rank) = match code {
        Pad | Padv2 | BatchMatmul => (5, 5),
        Sub | Div | Maximum | Minimum | SelectV2 | Slice | StridedSlice => (XNNPACK_RANK, 5),
        Mul | Pow | FloorDiv | FloorMod | SquaredDifference | Prelu | BitwiseXor | RightShift
        | Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual | LogicalAnd | LogicalOr => {
            (XNNPACK_RANK, 4)
        }
        _ => (XNNPACK_RANK, XNNPACK_RANK),
    };
    Kernel {
        current: Limits { types: current, max_rank },
        portable: Limits { types: portable, max_rank: portable_rank },
        xnnpack: BOTH_DELEGATES.contains(&code) || XNNPACK_ONLY.contains(&code),
        gpu: BOTH_DELEGATES.contains(&code) || GPU_ONLY.contains(&code),
    }
}

#[rustfmt::skip]
const BOTH_DELEGATES: &[Code] = {
    use Code::*;
    &[
        Abs, Add, AveragePool2d, BatchMatmul, Ceil, Concatenation, Conv2d, Cos, DepthToSpace,
        DepthwiseConv2d, Dequantize, Div, Elu, Exp, Floor, FullyConnected, Gelu, HardSwish, LeakyRelu,
        Log, Logistic, MaxPool2d, Maximum, Mean, Minimum, Mul, Neg, Pad, Prelu, Quantize, ReduceMax,
        ReduceMin, Relu, Relu6, ReluN1To1, Reshape, ResizeBilinear, Round, Rsqrt, Sin, Slice, Softmax,
        SpaceToDepth, Split, Sqrt, Square, SquaredDifference, StridedSlice, Sub, Sum, Tanh, Transpose,
        TransposeConv,
    ]
};

const XNNPACK_ONLY: &[Code] =
    &[Code::ExpandDims, Code::VarHandle, Code::ReadVariable, Code::AssignVariable];

#[rustfmt::skip]
const GPU_ONLY: &[Code] = {
    use Code::*;
    &[
        ArgMax, Cast, Cumsum, DynamicUpdateSlice, EmbeddingLookup, Equal, FloorDiv, FloorMod, Gather,
        Greater, GreaterEqual, Less, LessEqual, LogicalAnd, LogicalNot, LogicalOr, MirrorPad, NotEqual,
        OneHot, Pack, Padv2, Pow, ReduceAll, ReduceAny, ReduceProd, ResizeNearestNeighbor, ReverseV2,
        Select, SelectV2, Sign, SplitV, StablehloComposite, Tile, TopkV2, Unpack,
    ]
};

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
