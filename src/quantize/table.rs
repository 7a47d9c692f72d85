//! Which builtins have an integer kernel, and what each needs of its tensors' grids.

use crate::op::Grid;
use crate::tensor::DType;
use crate::tflite::Code;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// Each result is one of the operands' elements, so all share one grid.
    Picks,
    /// Results lie between the operand's elements, and are rounded to its grid.
    Blends,
    /// Constant weights, and a bias on the grid of their products with the input.
    Layer,
    /// Every operand and the result has a grid of its own.
    Rescales,
    /// The result has this grid.
    Fixed(Grid),
    /// The result is no real number, and the same on integers.
    Inspects,
}

/// The kernel for activations of type `storage`.
pub fn integer_kernel(code: Code, storage: DType) -> Option<Kernel> {
    use Code::*;
    let is_narrow = match storage {
        DType::I8 => true,
        DType::I16 => false,
        _ => return None,
    };
    let fixed = |steps: f32, zero_point| match is_narrow {
        true => Grid { storage, scale: 1.0 / steps, zero_point },
        false => Grid { storage, scale: 1.0 / 32768.0, zero_point: 0 },
    };
    Some(match code {
        Reshape | Squeeze | ExpandDims | Transpose | Slice | StridedSlice | BroadcastTo | Fill => {
            Kernel::Picks
        }
        Concatenation | Split | SplitV | Pack | Unpack | Pad | Padv2 | MirrorPad | ReverseV2 => {
            Kernel::Picks
        }
        Gather | GatherNd | DynamicUpdateSlice | SelectV2 | ResizeNearestNeighbor => Kernel::Picks,
        MaxPool2d | Maximum | Minimum | ReduceMax | ReduceMin | TopkV2 => Kernel::Picks,
        Tile | SpaceToDepth | DepthToSpace if is_narrow => Kernel::Picks,
        AveragePool2d | ResizeBilinear => Kernel::Blends,
        Conv2d | DepthwiseConv2d | TransposeConv | FullyConnected => Kernel::Layer,
        // `NEG` and `SQUARE` have no integer kernel, but are written as `MUL`.
        Add | Sub | Mul | Neg | Square | BatchMatmul | Mean | Sum => Kernel::Rescales,
        Relu | Relu6 | LeakyRelu | Abs | Exp | Log | Rsqrt | Gelu => Kernel::Rescales,
        ReluN1To1 | Prelu | Elu | HardSwish | SquaredDifference if is_narrow => Kernel::Rescales,
        Softmax | Logistic => Kernel::Fixed(fixed(256.0, -128)),
        Tanh => Kernel::Fixed(fixed(128.0, 0)),
        Shape => Kernel::Inspects,
        ArgMax | ArgMin if is_narrow => Kernel::Inspects,
        _ => return None,
    })
}

/// Whether the kernel can be off by several steps, as those that interpolate in a table are.
pub fn is_approximate(code: Code, storage: DType) -> bool {
    use Code::*;
    storage == DType::I16 && matches!(code, Softmax | Logistic | Tanh | Exp | Log | Rsqrt | Gelu)
}
