//! The first runtime release that loads each version of each operator.

use super::Code;
use crate::options::RuntimeVersion;

/// `None` for a custom op, and for a version that no known release loads.
pub fn first_runtime(code: Code, version: u32) -> Option<RuntimeVersion> {
    let release = *releases(code).get(version.checked_sub(1)? as usize)?;
    // 1.13 was published as 1.13.1.
    Some(RuntimeVersion(release / 100, release % 100, (release == 113).into()))
}

/// By operator version, from 1. 214 is release 2.14.
fn releases(code: Code) -> &'static [u32] {
    use Code::*;
    match code {
        HashtableLookup
        | L2Pool2d
        | LocalResponseNormalization
        | LshProjection
        | ReluN1To1
        | Reshape
        | SkipGram
        | EmbeddingLookupSparse => &[105],
        FakeQuant => &[105, 110],
        FullyConnected => &[105, 110, 114, 114, 200, 201, 203, 203, 203, 211, 215, 217, 218, 221],
        DepthwiseConv2d => &[105, 112, 114, 202, 203, 203, 211],
        L2Normalization | SpaceToDepth => &[105, 114],
        Conv2d => &[105, 114, 114, 203, 204, 209, 211, 215],
        Split => &[105, 114, 114, 203, 223],
        Mul => &[105, 114, 115, 203, 206, 211, 213, 223],
        Svdf => &[105, 114, 202, 203],
        AveragePool2d | MaxPool2d | Rnn => &[105, 114, 203],
        Concatenation => &[105, 114, 203, 214, 221, 223, 223],
        Softmax => &[105, 114, 203, 223],
        Add => &[105, 114, 204, 206, 213, 223],
        Pad => &[105, 114, 204, 206, 220, 223],
        Relu6 => &[105, 114, 205],
        Relu => &[105, 201, 205],
        Cast => &[105, 207, 208, 209, 212, 215, 217, 221, 223],
        Transpose => &[106, 114, 115, 203, 204, 212, 215, 222, 223],
        Gather => &[106, 114, 115, 204, 205, 213, 215, 223],
        StridedSlice => &[106, 114, 201, 202, 205, 206, 214, 214],
        Sub => &[106, 114, 203, 204, 204],
        BatchToSpaceNd | SpaceToBatchNd => &[106, 114, 203, 212],
        Mean => &[106, 114, 204],
        Div => &[106, 203],
        Squeeze => &[106, 205],
        Lstm => &[107, 110, 114, 203],
        ResizeBilinear => &[107, 114, 202, 205],
        TopkV2 => &[107, 114, 213],
        Exp => &[107, 212],
        Prelu => &[108],
        Floor | Neg => &[109],
        SparseToDense => &[109, 114, 115],
        Padv2 => &[109, 114, 204, 206, 220, 223],
        ArgMax | ArgMin => &[109, 114, 209],
        TransposeConv => &[109, 202, 203, 213, 215],
        Sin => &[109, 223],
        ExpandDims | Shape | Pow => &[110],
        Sum => &[110, 115],
        Tile => &[110, 202, 208],
        Rsqrt => &[110, 205, 215],
        Sqrt => &[110, 221],
        LogicalOr | OneHot | LogicalAnd | LogicalNot | ReduceAny => &[111],
        Unpack => &[111, 114, 202, 203, 222, 223],
        Pack => &[111, 114, 203, 213, 223],
        ReduceMax | ReduceMin => &[111, 114, 205],
        ReduceProd => &[111, 206],
        Square | ZerosLike => &[112],
        EmbeddingLookup => &[113, 114, 114, 218, 221],
        Dequantize => &[113, 114, 115, 202, 207, 218, 221, 222, 223],
        ResizeNearestNeighbor => &[113, 114, 203, 204],
        UnidirectionalSequenceLstm => &[113, 114, 203, 212],
        LeakyRelu => &[113, 203],
        Fill => &[113, 203, 205, 212, 223],
        MirrorPad => &[113, 203, 212],
        SplitV => &[113, 203, 223],
        Abs => &[113, 204, 205, 206, 212],
        SquaredDifference => &[113, 205],
        FloorMod => &[113, 213],
        Range => &[113, 214],
        Unique | Ceil | AddN | Rank | Elu | ReverseSequence | MatrixDiag | MatrixSetDiag
        | Round => &[114],
        LogSoftmax | Greater | LessEqual => &[114, 114],
        BidirectionalSequenceLstm => &[114, 114, 114],
        Slice => &[114, 114, 114, 204, 205, 214, 221, 223],
        Logistic | Tanh | UnidirectionalSequenceRnn | BidirectionalSequenceRnn => &[114, 114, 203],
        Maximum | Minimum => &[114, 114, 203, 203],
        Equal => &[114, 114, 203, 213, 221],
        NotEqual => &[114, 114, 203, 221],
        Select => &[114, 114, 212, 212],
        Less | GreaterEqual | FloorDiv => &[114, 114, 213],
        Quantize => &[114, 115, 207, 221, 221, 221],
        ReverseV2 => &[114, 202, 205, 223],
        GatherNd => &[114, 203, 205, 213, 216, 223],
        Where => &[114, 208],
        Log => &[114, 215],
        Cos => &[114, 223],
        HardSwish | If | While => &[115],
        NonMaxSuppressionV4 | NonMaxSuppressionV5 | ScatterNd => &[201],
        DepthToSpace => &[201, 205],
        Densify | SegmentSum => &[202],
        SelectV2 => &[202, 212],
        BatchMatmul => &[203, 203, 204, 205],
        Cumsum => &[204],
        CallOnce | Rfft2d | Conv3d | Imag | Real | ComplexAbs | Hashtable | HashtableFind
        | HashtableImport | HashtableSize => &[205],
        BroadcastTo => &[205, 205, 205, 223],
        ReduceAll | Conv3dTranspose | VarHandle | ReadVariable | AssignVariable | BroadcastArgs => {
            &[206]
        }
        RandomStandardNormal | Bucketize | RandomUniform | Multinomial => &[208],
        Gelu => &[209, 209, 223],
        DynamicUpdateSlice => &[209, 217, 219, 220, 221, 222],
        Relu0To1 | UnsortedSegmentProd | UnsortedSegmentMax | UnsortedSegmentSum | Atan2 => &[210],
        UnsortedSegmentMin => &[211],
        Sign => &[211, 212],
        Bitcast | BitwiseXor | RightShift => &[213],
        StablehloScatter | Dilate | StablehloRngBitGenerator | ReduceWindow => &[215],
        StablehloAdd
        | StablehloMultiply
        | StablehloMaximum
        | StablehloMinimum
        | StablehloPad
        | StablehloReduceWindow
        | StablehloGather => &[216],
        StablehloAnd | StablehloComposite | StablehloShiftLeft | StablehloCbrt | StablehloCase => {
            &[217]
        }
        _ => &[],
    }
}
