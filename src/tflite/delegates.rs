//! Why a delegate would leave an operator to the builtin kernels, by the delegates' own rules.

use std::collections::BTreeMap;

use super::kernels::{GPU_RANK, XNNPACK_RANK, kernel};
use super::{Code, Model, Operator, Subgraph, Tensor, TensorType, schema};

impl Model {
    /// A sentence for each kind of operator that must stay on the CPU, with the reason.
    pub fn gpu_notes(&self) -> Vec<String> {
        let mut kinds = BTreeMap::<_, (usize, &Operator)>::new();
        for (graph, operator) in self.operators() {
            if let Some(reason) = graph.gpu_refusal(operator) {
                kinds.entry((operator.operation.name(), reason)).or_insert((0, operator)).0 += 1;
            }
        }
        let sentence = |((name, reason), (count, first)): (_, (usize, &Operator))| {
            let place = Some(&first.location).filter(|location| !location.is_unknown());
            let place = place.map(|location| format!(" (first at {location})")).unwrap_or_default();
            format!("{count} {name} must stay on the CPU: {reason}{place}")
        };
        kinds.into_iter().map(sentence).collect()
    }
}

impl Subgraph {
    /// `None` if a GPU back end takes the operator.
    pub fn gpu_refusal(&self, operator: &Operator) -> Option<&'static str> {
        use Code::*;
        let (code, tensors) = (operator.operation.code, self.tensors_of(operator));
        let is_fixed = |position| self.is_constant(operator, position);
        let rank = |position| self.input_of(operator, position).map_or(0, |x| x.shape.len());
        let computed = || tensors.iter().filter(|tensor| tensor.data.is_none());
        let is_exact =
            |tensor: &&Tensor| matches!(tensor.element, TensorType::Int32 | TensorType::Bool);
        let takes_integers = matches!(
            code,
            Cast | Gather
                | EmbeddingLookup
                | OneHot
                | ArgMax
                | TopkV2
                | DynamicUpdateSlice
                | Select
                | SelectV2
                | Equal
                | NotEqual
                | Less
                | LessEqual
                | Greater
                | GreaterEqual
                | LogicalAnd
                | LogicalOr
                | LogicalNot
                | ReduceAll
                | ReduceAny
        );
        let mirror = operator.operation.options::<schema::MirrorPadOptions>().mode;
        first_that_holds([
            (!kernel(code).gpu, "the GPU back ends lack this operator"),
            (tensors.iter().any(|x| x.shape.len() > GPU_RANK), "a rank is above 4"),
            (
                tensors.iter().any(|x| x.sizes().is_none()),
                "a size is dynamic; pin it with --input-shape",
            ),
            (tensors.iter().any(|x| x.element == TensorType::Int64), "it has int64 data"),
            (
                computed().any(|x| !is_real(x) && !is_exact(x)),
                "the GPU back ends lack its element type",
            ),
            (!takes_integers && computed().any(is_exact), "it works on int32 or bool data"),
            (
                !parameters(code).iter().all(|&position| is_fixed(position)),
                "a parameter is not constant",
            ),
            (code == Gather && rank(1) != 1, "its indices are not a vector"),
            (code == MirrorPad && mirror != schema::MirrorPadMode::Reflect, "it repeats the edge"),
        ])
    }

    /// `None` if XNNPACK takes the operator.
    pub fn xnnpack_refusal(&self, operator: &Operator) -> Option<&'static str> {
        use Code::*;
        let (operation, tensors) = (&operator.operation, self.tensors_of(operator));
        let code = operation.code;
        let weights: &[usize] = match code {
            Conv2d | DepthwiseConv2d | FullyConnected => &[1, 2],
            TransposeConv => &[1, 3],
            _ => &[],
        };
        let slicing = operation.options::<schema::StridedSliceOptions>();
        let strides = self.input_of(operator, 3).filter(|_| code == StridedSlice);
        let strides = strides.and_then(|strides| strides.data.as_ref()?.load().ok());
        let is_fancy = strides
            .is_some_and(|strides| strides.to_i64s().iter().any(|&step| step != 1))
            || slicing.ellipsis_mask | slicing.new_axis_mask | slicing.shrink_axis_mask != 0;
        let pool = operation.options::<schema::Pool2DOptions>();
        let is_foreign =
            |x: &&Tensor| x.data.is_none() && (!is_real(x) || x.element == TensorType::Int16);
        let all_fixed =
            |positions: &[usize]| positions.iter().all(|&at| self.is_constant(operator, at));
        first_that_holds([
            (!kernel(code).xnnpack, "XNNPACK lacks this operator"),
            (tensors.iter().any(|x| x.shape.len() > XNNPACK_RANK), "a rank is above 6"),
            (!all_fixed(parameters(code)), "a parameter is not constant"),
            (tensors.iter().any(is_foreign), "its data is neither float nor quantized to 8 bits"),
            (
                !weights.iter().all(|&at| self.is_weight(operator, at)),
                "its weights are not constant",
            ),
            (
                code == Concatenation && !(2..=5).contains(&operator.inputs.len()),
                "it does not have 2 to 5 inputs",
            ),
            (
                code == Split && !(2..=4).contains(&operator.outputs.len()),
                "it does not have 2 to 4 outputs",
            ),
            (is_fancy, "it has strides or adds or drops axes"),
            (
                pool.stride_h > pool.filter_height || pool.stride_w > pool.filter_width,
                "its stride exceeds its window",
            ),
        ])
    }

    fn tensors_of(&self, operator: &Operator) -> Vec<&Tensor> {
        let all = operator.inputs.iter().flatten().chain(&operator.outputs);
        all.filter_map(|&index| self.tensors.get(index)).collect()
    }

    /// An operand that is left out counts as constant.
    fn is_constant(&self, operator: &Operator, position: usize) -> bool {
        self.input_of(operator, position).is_none_or(|tensor| tensor.data.is_some())
    }

    /// A constant, or what `DEQUANTIZE` makes of one.
    fn is_weight(&self, operator: &Operator, position: usize) -> bool {
        let widens = |other: &Operator| {
            other.operation.code == Code::Dequantize
                && other.outputs.first() == operator.inputs[position].as_ref()
                && self.is_constant(other, 0)
        };
        self.is_constant(operator, position) || self.operators.iter().any(widens)
    }
}

/// The operands that hold shapes, axes and the like.
fn parameters(code: Code) -> &'static [usize] {
    use Code::*;
    match code {
        Split | TransposeConv => &[0],
        Reshape | Transpose | Pad | Padv2 | MirrorPad | Tile | ExpandDims | ReverseV2 | Cumsum => {
            &[1]
        }
        Sum | Mean | ReduceMax | ReduceMin | ReduceProd | ReduceAll | ReduceAny | ArgMax => &[1],
        ResizeBilinear | ResizeNearestNeighbor | TopkV2 => &[1],
        Slice | SplitV => &[1, 2],
        StridedSlice => &[1, 2, 3],
        _ => &[],
    }
}

fn is_real(tensor: &Tensor) -> bool {
    matches!(tensor.element, TensorType::Float32 | TensorType::Float16)
        || tensor.quantization.is_some()
}

fn first_that_holds<const N: usize>(reasons: [(bool, &'static str); N]) -> Option<&'static str> {
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}
