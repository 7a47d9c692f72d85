//! The kernel table: which builtin serves an op, what that builtin computes rightly, and which
//! delegates take it. Types are those of plain tensors; kernels read 8-bit ones as quantized, and many
//! crash or give zeros on them.

use super::Code;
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
