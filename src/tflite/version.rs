//! Operator versions: a runtime refuses a version that it does not know, rather than miscompute it.

use super::schema::{self, Activation};
use super::{Code, Model, Operator, Quantization, Subgraph, Tensor, TensorType, first_runtime};
use crate::options::RuntimeVersion;

/// What one operator needs of the runtime.
#[derive(Clone, Copy, Debug)]
pub struct Requirement<'a> {
    pub operator: &'a Operator,
    pub version: u32,
    pub runtime: RuntimeVersion,
}

impl Model {
    /// One for each builtin operator.
    pub fn requirements(&self) -> impl Iterator<Item = Requirement<'_>> {
        self.operators().filter_map(|(graph, operator)| {
            let version = graph.version_of(operator);
            let runtime = first_runtime(operator.operation.code, version)?;
            Some(Requirement {
                operator,
                version,
                runtime: runtime.max(graph.runtime_of(operator)),
            })
        })
    }

    /// The oldest release that loads it.
    pub fn min_runtime_version(&self) -> RuntimeVersion {
        self.requirements().map(|need| need.runtime).fold(RuntimeVersion(1, 5, 0), Ord::max)
    }
}

impl Subgraph {
    /// The declared version, or else the lowest that covers the operator's types and options.
    pub fn version_of(&self, operator: &Operator) -> u32 {
        operator.declared_version.unwrap_or_else(|| {
            let operands = Operands { graph: self, operator };
            operands.by_type().max(operands.by_feature())
        })
    }

    /// Features that came with no new operator version.
    fn runtime_of(&self, operator: &Operator) -> RuntimeVersion {
        let weights = self.input_of(operator, 1);
        match weights.map(|weights| (weights.element, &weights.quantization)) {
            Some((_, Some(Quantization::Blockwise { .. }))) => RuntimeVersion(2, 20, 0),
            _ => RuntimeVersion(1, 5, 0),
        }
    }
}

struct Operands<'a> {
    graph: &'a Subgraph,
    operator: &'a Operator,
}

impl Operands<'_> {
    fn input(&self, position: usize) -> Option<&Tensor> {
        self.graph.input_of(self.operator, position)
    }

    fn is(&self, position: usize, element: TensorType) -> bool {
        self.input(position).is_some_and(|tensor| tensor.element == element)
    }

    fn gives(&self, element: TensorType) -> bool {
        self.graph.output_of(self.operator, 0).is_some_and(|tensor| tensor.element == element)
    }

    fn rank(&self, position: usize) -> usize {
        self.input(position).map_or(0, |tensor| tensor.shape.len())
    }

    /// The version that added the element type of the operator's main operand.
    fn by_type(&self) -> u32 {
        use {Code::*, TensorType::*};
        let (position, added): (usize, &[(TensorType, u32)]) = match self.operator.operation.code {
            Abs => (0, &[(Int8, 2), (Uint8, 2), (Int16, 3), (Int32, 5)]),
            Add => (0, &[(Int8, 2), (Int64, 4), (Float16, 6)]),
            ArgMax | ArgMin | Transpose if self.is(0, Bool) => return 3,
            ArgMax | ArgMin | DepthToSpace | Greater | L2Normalization | LessEqual | LogSoftmax
            | SpaceToDepth | SplitV | SquaredDifference | Sum => (0, &[(Int8, 2)]),
            AveragePool2d | BatchMatmul | GreaterEqual | Less | Logistic | MaxPool2d | Mean
            | MirrorPad | ReduceMax | ReduceMin | Relu6 | Rsqrt | Tanh | TopkV2 => {
                (0, &[(Int8, 2), (Int16, 3)])
            }
            BatchToSpaceNd
            | Maximum
            | Minimum
            | NotEqual
            | ResizeBilinear
            | ResizeNearestNeighbor
            | SpaceToBatchNd => (0, &[(Int8, 2), (Int16, 4)]),
            BroadcastTo => (0, &[(Int8, 3), (Int16, 3)]),
            Concatenation => (0, &[(Int8, 2), (Int16, 3), (Uint32, 4), (Int4, 5), (Float16, 6)]),
            Conv2d | DepthwiseConv2d => (0, &[(Int8, 3)]),
            Cos | Sin => (0, &[(Float16, 2)]),
            Dequantize => {
                (0, &[(Int8, 2), (Int16, 3), (Float16, 3), (Int4, 6), (Int2, 7), (Uint4, 8)])
            }
            DynamicUpdateSlice => (0, &[(Float16, 3), (Int16, 4), (Int4, 5), (Bfloat16, 6)]),
            EmbeddingLookup => (1, &[(Int8, 3), (Int4, 4), (Int2, 5)]),
            Equal => (0, &[(Int8, 2), (String, 3), (Int16, 5)]),
            Exp | FloorMod | Log | ReduceProd | Sqrt => (0, &[(Int8, 2), (Int16, 2)]),
            Fill => (1, &[(Bool, 2), (String, 2), (Int8, 3), (Int16, 3), (Float16, 4)]),
            FloorDiv => (0, &[(Float32, 2), (Int8, 3), (Int16, 3)]),
            FullyConnected => (0, &[(Int8, 4), (Int16, 7)]),
            Gather => (0, &[(Int8, 2), (Bool, 3), (Int16, 4), (Int4, 7)]),
            GatherNd => (0, &[(String, 2), (Int16, 3), (Bool, 5)]),
            Gelu => (0, &[(Int8, 2), (Uint8, 2), (Float16, 3)]),
            LeakyRelu => (0, &[(Int16, 2)]),
            Mul => {
                (0, &[(Int8, 2), (Int16, 4), (Int64, 5), (Complex64, 6), (Uint32, 7), (Float16, 8)])
            }
            Pack => (0, &[(Int8, 2), (Int16, 3), (Uint32, 4)]),
            Pad | Padv2 => (0, &[(Int8, 2), (Int16, 3), (Bool, 5)]),
            Range => (0, &[(Int64, 2)]),
            Relu => (0, &[(Int8, 2), (Uint8, 2), (Int16, 3)]),
            ReverseV2 => (0, &[(Bool, 2), (Int8, 3)]),
            Select => (0, &[(Int8, 2), (Uint32, 4)]),
            SelectV2 => (1, &[(Uint32, 2)]),
            Sign => (0, &[(Int32, 2)]),
            Slice => {
                (0, &[(Int8, 2), (String, 3), (Int16, 4), (Uint32, 6), (Int4, 7), (Float16, 8)])
            }
            Softmax => (0, &[(Int8, 2), (Int16, 3), (Float16, 4)]),
            SparseToDense => (2, &[(Int64, 2), (Int8, 3), (Uint8, 3)]),
            Split => (1, &[(Int8, 2), (Int32, 3), (Int16, 4)]),
            StridedSlice => (0, &[(Int8, 2), (Bool, 3), (String, 5), (Uint32, 7)]),
            Sub => (0, &[(Int8, 2), (Int64, 4)]),
            Tile => (0, &[(String, 2), (Int8, 3)]),
            Transpose => (0, &[(Int8, 2), (Int16, 5), (Int4, 7), (Bfloat16, 8), (Float16, 9)]),
            TransposeConv => (1, &[(Int8, 2)]),
            Unpack => {
                (0, &[(Int8, 2), (Uint8, 2), (Bool, 3), (Int16, 4), (Float16, 5), (Bfloat16, 5)])
            }
            Cast => {
                let added = [(Uint32, 2), (Int8, 3), (Uint16, 4), (Float64, 5), (Float16, 5)];
                let added =
                    added.into_iter().chain([(Int4, 6), (Bfloat16, 7), (Int2, 8), (Uint4, 8)]);
                return highest(
                    added.map(|(ty, version)| (self.is(0, ty) || self.gives(ty), version)),
                );
            }
            _ => return 1,
        };
        highest(added.iter().map(|&(element, version)| (self.is(position, element), version)))
    }

    /// The version that added the options, ranks and mixtures of types that the operator uses.
    fn by_feature(&self) -> u32 {
        use {Code::*, TensorType::*};
        let operation = &self.operator.operation;
        let rank = self.rank(0);
        let hybrid = self.is(0, Float32) && self.is(1, Int8);
        let per_channel = is_per_channel(self.input(1));
        let int4 = self.is(1, Int4);
        let plain_int16 =
            self.is(0, Int16) && self.input(0).is_some_and(|x| x.quantization.is_none());
        let broadcasts_past_4 = rank.max(self.rank(1)) > 4
            && self.input(0).map(|x| &x.shape) != self.input(1).map(|y| &y.shape);
        let has_bias_type = |bias: TensorType| self.is(0, Int16) && bias != Float32;
        match operation.code {
            Abs => highest([(plain_int16, 4)]),
            Add => {
                let any_scale = !operation.options::<schema::AddOptions>().pot_scale_int16;
                highest([(self.is(0, Int16) && any_scale, 3), (plain_int16, 5)])
            }
            Sub => {
                let any_scale = !operation.options::<schema::SubOptions>().pot_scale_int16;
                highest([(broadcasts_past_4, 3), (self.is(0, Int16) && any_scale, 5)])
            }
            Mul => {
                let output = self.graph.output_of(self.operator, 0);
                let scales = [self.input(0), self.input(1), output].map(scale);
                let grows = matches!(scales, [Some(x), Some(y), Some(z)] if x * y >= z);
                highest([(grows, 3), (plain_int16, 7)])
            }
            Div => highest([(broadcasts_past_4, 2)]),
            Maximum | Minimum => highest([(broadcasts_past_4, 3)]),
            BatchMatmul => {
                let options = operation.options::<schema::BatchMatMulOptions>();
                highest([(hybrid && options.asymmetric_quantize_inputs, 4)])
            }
            BatchToSpaceNd | SpaceToBatchNd => highest([(rank != 4, 3)]),
            BroadcastTo => 2,
            Conv2d => {
                let channels = |position| self.input(position).and_then(|t| *t.shape.last()?);
                let grouped = channels(0).zip(channels(1)).is_some_and(|(x, w)| x != w);
                let bias = operation.options::<schema::Conv2DOptions>().quantized_bias_type;
                highest([
                    (hybrid, 2),
                    (self.is(0, Int16), 4),
                    (hybrid && per_channel, 5),
                    (grouped, 6),
                    (int4, 7),
                    (has_bias_type(bias), 8),
                ])
            }
            DepthwiseConv2d => {
                let options = operation.options::<schema::DepthwiseConv2DOptions>();
                let dilated = (options.dilation_h_factor, options.dilation_w_factor) != (1, 1);
                let int16 = self.is(0, Int16);
                highest([
                    (dilated, 2),
                    (hybrid, 4),
                    (int16, 5),
                    (hybrid && per_channel, 6),
                    (int4, 7),
                ])
            }
            TransposeConv => {
                let options = operation.options::<schema::TransposeConvOptions>();
                highest([
                    (self.input(3).is_some(), 3),
                    (options.fused_activation_function != Activation::None, 4),
                    (self.is(2, Int16) && options.quantized_bias_type != Float32, 5),
                ])
            }
            FullyConnected => {
                let options = operation.options::<schema::FullyConnectedOptions>();
                highest([
                    (options.weights_format != 0, 2),
                    (hybrid, 3),
                    (options.keep_num_dims, 5),
                    (self.operator.inputs.len() == 2, 6),
                    (hybrid && options.asymmetric_quantize_inputs, 9),
                    (int4, 10),
                    (has_bias_type(options.quantized_bias_type), 11),
                    (self.is(0, Float32) && per_channel, 12),
                    (self.is(0, Int16) && int4, 13),
                    (self.is(1, Int2), 14),
                ])
            }
            Dequantize => highest([(self.is(0, Int8) && is_per_channel(self.input(0)), 5)]),
            Quantize => highest([
                (self.gives(Int16), 2),
                (is_per_channel(self.graph.output_of(self.operator, 0)), 3),
                (self.gives(Int4) || self.is(0, Int4), 4),
            ]),
            DynamicUpdateSlice => highest([(self.is(2, Int64), 2)]),
            EmbeddingLookup => highest([(per_channel, 4)]),
            FakeQuant => {
                highest([(operation.options::<schema::FakeQuantOptions>().narrow_range, 2)])
            }
            Gather => {
                let batched = operation.options::<schema::GatherOptions>().batch_dims != 0;
                highest([(batched, 5), (self.is(1, Int16), 6)])
            }
            GatherNd => highest([(self.is(1, Int16), 4)]),
            Pad | Padv2 => highest([(rank > 4, 4)]),
            ResizeBilinear => highest([(
                operation.options::<schema::ResizeBilinearOptions>().half_pixel_centers,
                3,
            )]),
            ResizeNearestNeighbor => {
                let options = operation.options::<schema::ResizeNearestNeighborOptions>();
                highest([(options.half_pixel_centers || options.align_corners, 3)])
            }
            Select => highest([(rank.max(self.rank(1)) > 4, 3)]),
            Slice => highest([(rank > 4, 5)]),
            StridedSlice => {
                let options = operation.options::<schema::StridedSliceOptions>();
                let adds_axes = options.ellipsis_mask | options.new_axis_mask != 0;
                highest([(rank > 4, 4), (adds_axes, 6), (options.offset, 8)])
            }
            Transpose => highest([(rank > 4, 4), (rank > 5, 6), (rank > 6, 8)]),
            Where => highest([(!self.is(0, Bool), 2)]),
            _ => 1,
        }
    }
}

/// The highest version whose feature is in use.
fn highest(features: impl IntoIterator<Item = (bool, u32)>) -> u32 {
    features.into_iter().filter(|feature| feature.0).map(|feature| feature.1).fold(1, u32::max)
}

fn scales(tensor: Option<&Tensor>) -> &[f32] {
    match tensor.and_then(|tensor| tensor.quantization.as_ref()) {
        Some(Quantization::Affine { scales, .. }) => scales,
        _ => &[],
    }
}

fn scale(tensor: Option<&Tensor>) -> Option<f32> {
    scales(tensor).first().copied()
}

fn is_per_channel(tensor: Option<&Tensor>) -> bool {
    scales(tensor).len() > 1
}
