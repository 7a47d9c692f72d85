//! Each op's operator: its options, and its operands in the builtin's order.

use itertools::Itertools;

use super::Emitter;
use super::scope::Scope;
use crate::error::{Result, invalid, unsupported};
use crate::graph::{Graph, Node, Value};
use crate::op::{Op, Padding, ResizeKind, Sampling, Span, Unary, builtin_of};
use crate::tensor::{DType, Dim, Tensor};
use crate::tflite::{Code, Operation, Options, TensorType, schema};

impl Scope<'_> {
    pub fn node(&mut self, node: &Node, emitter: &mut Emitter) -> Result<()> {
        if self.fuse_into_producer(node) {
            return Ok(());
        }
        match &node.op {
            Op::While => self.while_loop(node, emitter),
            Op::If | Op::Case => self.branch(node, emitter),
            Op::Composite { name, attributes } => self.composite(node, name, attributes, emitter),
            Op::ReadVariable { variable, .. } | Op::AssignVariable { variable } => {
                self.access_variable(node, *variable, emitter)
            }
            Op::Quantize(grid) => self.quantize(node, grid),
            Op::Dequantize(grid) => self.dequantize(node, grid),
            Op::Reshape(shape) if node.inputs.len() == 1 => {
                fixed(shape)?;
                let (input, outputs) = (self.tensor(node.inputs[0])?, self.define(&node.outputs)?);
                self.reshape(input, outputs[0]);
                Ok(())
            }
            Op::Reverse(axes) => self.reverse(node, axes),
            Op::Bind(_) => Ok(()),
            _ => self.builtin(node),
        }
    }

    fn builtin(&mut self, node: &Node) -> Result<()> {
        let operation = operation(self.g, node)?;
        let mut inputs = self.operands(node)?;
        self.add_parameters(node, &operation, &mut inputs)?;
        let outputs = self.define(&node.outputs)?;
        let operator = self.push(operation, &inputs, &outputs);
        if node.op == Op::FullyConnected {
            operator.inputs.resize(3, None);
        }
        self.use_stored_weights(node)
    }

    fn operands(&mut self, node: &Node) -> Result<Vec<usize>> {
        let values = self.past_needless_reshapes(node);
        let operand = |(position, &value): (usize, &Value)| match node.op {
            Op::Convert(_) => self.any_tensor(value),
            Op::Conv2d(_)
            | Op::DepthwiseConv2d(_)
            | Op::TransposeConv2d { .. }
            | Op::FullyConnected
                if position > 0 =>
            {
                self.weights(value)
            }
            _ => self.tensor(value),
        };
        values.iter().enumerate().map(operand).collect()
    }

    /// Adds the attributes that the builtin takes as tensors. Where one is symbolic, `legalize` has
    /// already put the tensor after the op's own operands.
    fn add_parameters(
        &mut self,
        node: &Node,
        operation: &Operation,
        inputs: &mut Vec<usize>,
    ) -> Result<()> {
        let axes = |axes: &[usize]| axes.iter().map(|&axis| axis as i64).collect_vec();
        match (&node.op, inputs.len()) {
            (Op::Broadcast(shape), 1) | (Op::DynamicSlice(shape) | Op::ScatterNd(shape), 2) => {
                inputs.push(self.ints(fixed(shape)?));
            }
            (Op::Resize { size, .. }, 1) => inputs.push(self.ints(fixed(size)?)),
            (Op::Transpose(order), _) => inputs.push(self.ints(axes(order))),
            (Op::Reduce { axes: reduced, .. }, _) => inputs.push(self.ints(axes(reduced))),
            (Op::ArgExtreme { axis, .. } | Op::Scan { axis, .. }, _) => {
                inputs.push(self.int(*axis as i64))
            }
            (Op::TopK(k), 1) => inputs.push(self.int(fixed([k])?[0])),
            (Op::Slice(spans), 1) => {
                let column = |of: fn(&Span) -> Dim| fixed(&spans.iter().map(of).collect_vec());
                inputs.push(self.ints(column(|span| span.start.clone())?));
                if operation.code == Code::Slice {
                    inputs.push(self.ints(column(|span| span.size.clone())?));
                } else {
                    inputs.push(self.ints(column(|span| span.end().larger(&span.start))?));
                    inputs.push(self.ints(column(|span| span.stride.into())?));
                }
            }
            (Op::Pad(amounts), count) => {
                if count == 2 {
                    inputs.push(
                        self.pairs(fixed(amounts.iter().flat_map(|(low, high)| [low, high]))?),
                    );
                }
                inputs.swap(1, 2);
                inputs.truncate(if operation.code == Code::Pad { 2 } else { 3 });
            }
            (Op::MirrorPad { amounts, .. }, _) => {
                inputs.push(self.pairs(
                    amounts.iter().flat_map(|&(low, high)| [low as i64, high as i64]).collect(),
                ));
            }
            (Op::Iota(count), _) => {
                let limit = match inputs.first() {
                    Some(&limit) => limit,
                    None => self.int(fixed([count])?[0]),
                };
                *inputs = vec![self.int(0), limit, self.int(1)];
            }
            (Op::TransposeConv2d { .. }, count) => {
                if count == 3 {
                    inputs.push(self.ints(fixed(self.g.shape(node.output()))?));
                }
                *inputs = [3, 1, 0, 2].map(|position| inputs[position]).into();
            }
            (Op::FullyConnected, 3) if is_zero(self.g, node.inputs[2]) => inputs.truncate(2),
            _ => {}
        }
        Ok(())
    }

    fn pairs(&mut self, numbers: Vec<i64>) -> usize {
        self.constant(Tensor::from_i64s(DType::I32, &[numbers.len() / 2, 2], numbers))
    }

    /// The kernel takes only adjacent axes.
    fn reverse(&mut self, node: &Node, axes: &[usize]) -> Result<()> {
        let mut tensor = self.tensor(node.inputs[0])?;
        for run in axes.chunk_by(|a, b| a + 1 == *b) {
            let inputs = [tensor, self.ints(run.iter().map(|&axis| axis as i64))];
            tensor = self.compute(Code::ReverseV2, &inputs, self.g.ty(node.output()))?;
        }
        self.bind(node.output(), tensor);
        Ok(())
    }
}

fn operation(g: &Graph, node: &Node) -> Result<Operation> {
    let data = node.inputs.first().or(node.outputs.first()).map(|&value| g.dtype(value));
    let code = match &node.op {
        Op::Opaque(opaque) => return Ok(opaque.operation.clone()),
        // Delegates take a DEQUANTIZE of a constant as a constant.
        Op::Convert(DType::F32)
            if data == Some(DType::F16) && g.as_constant(node.inputs[0]).is_some() =>
        {
            Some(Code::Dequantize)
        }
        Op::Slice(spans) if spans.iter().any(|span| span.stride != 1) => Some(Code::StridedSlice),
        Op::Pad(_) if !is_zero(g, node.inputs[1]) => Some(Code::Padv2),
        Op::Softmax { axis } if axis + 1 != g.rank(node.output()) => None,
        op => data.and_then(|dtype| builtin_of(op, dtype)),
    };
    let operands = || node.inputs.iter().map(|&input| g.ty(input)).join(", ");
    let code = code.ok_or_else(|| {
        unsupported!("LiteRT has no operator for {}({})", node.op.name(), operands())
    })?;
    Ok(Operation::new(code, options(g, node, code)))
}

fn options(g: &Graph, node: &Node, code: Code) -> Options {
    use schema::*;
    match (&node.op, code) {
        (_, Code::Add) => AddOptions::default().into(),
        (_, Code::Sub) => SubOptions::default().into(),
        (_, Code::Mul) => MulOptions::default().into(),
        (_, Code::Div) => DivOptions::default().into(),
        (_, Code::StridedSlice) => StridedSliceOptions::default().into(),
        (_, Code::ArgMax) => ArgMaxOptions { output_type: TensorType::Int32 }.into(),
        (_, Code::ArgMin) => ArgMinOptions { output_type: TensorType::Int32 }.into(),
        (op, Code::Gelu) => GeluOptions { approximate: *op == Unary::GeluTanh.into() }.into(),
        (Op::Unary(Unary::LeakyRelu(slope)), _) => LeakyReluOptions { alpha: slope.0 }.into(),
        (Op::Softmax { .. }, _) => SoftmaxOptions { beta: 1.0 }.into(),
        (Op::Reduce { .. }, _) => ReducerOptions { keep_dims: true }.into(),
        (&Op::Scan { reverse, exclusive, .. }, _) => CumsumOptions { exclusive, reverse }.into(),
        (&Op::Concat { axis }, _) => {
            ConcatenationOptions { axis: axis as i32, ..Default::default() }.into()
        }
        (Op::MirrorPad { repeat_edge, .. }, _) => MirrorPadOptions {
            mode: if *repeat_edge { MirrorPadMode::Symmetric } else { MirrorPadMode::Reflect },
        }
        .into(),
        (&Op::SpaceToDepth(side), _) => SpaceToDepthOptions { block_size: side as i32 }.into(),
        (&Op::DepthToSpace(side), _) => DepthToSpaceOptions { block_size: side as i32 }.into(),
        (&Op::Take { axis, batch_axes }, _) => {
            GatherOptions { axis: axis as i32, batch_dims: batch_axes as i32 }.into()
        }
        (Op::FullyConnected, _) => FullyConnectedOptions {
            keep_num_dims: g.rank(node.output()) != 2,
            ..Default::default()
        }
        .into(),
        (&Op::BatchMatMul { transpose_a: adj_x, transpose_b: adj_y }, _) => {
            BatchMatMulOptions { adj_x, adj_y, ..Default::default() }.into()
        }
        (Op::Resize { kind, sampling, .. }, _) => {
            let align_corners = *sampling == Sampling::AlignCorners;
            let half_pixel_centers = *sampling == Sampling::HalfPixel;
            match kind {
                ResizeKind::Nearest => {
                    ResizeNearestNeighborOptions { align_corners, half_pixel_centers }.into()
                }
                ResizeKind::Bilinear => ResizeBilinearOptions {
                    align_corners,
                    half_pixel_centers,
                    ..Default::default()
                }
                .into(),
            }
        }
        _ => window_options(g, node),
    }
}

fn window_options(g: &Graph, node: &Node) -> Options {
    fn narrow<const N: usize>(numbers: [usize; N]) -> [i32; N] {
        numbers.map(|number| number as i32)
    }
    let named = |padding| match padding {
        Padding::Same => schema::Padding::Same,
        Padding::Valid => schema::Padding::Valid,
    };
    let fused_activation_function = schema::Activation::None;
    let quantized_bias_type = TensorType::Float32;
    match node.op {
        Op::Conv2d(window) | Op::DepthwiseConv2d(window) => {
            let (padding, [stride_h, stride_w]) = (named(window.padding), narrow(window.stride));
            let [dilation_h_factor, dilation_w_factor] = narrow(window.dilation);
            if matches!(node.op, Op::Conv2d(_)) {
                return schema::Conv2DOptions {
                    padding,
                    stride_w,
                    stride_h,
                    fused_activation_function,
                    dilation_w_factor,
                    dilation_h_factor,
                    quantized_bias_type,
                }
                .into();
            }
            let [from, to] = [node.inputs[0], node.output()].map(|value| g.shape(value)[3].fixed());
            let depth_multiplier =
                to.zip(from).and_then(|(to, from)| to.checked_div(from)).unwrap_or(1) as i32;
            schema::DepthwiseConv2DOptions {
                padding,
                stride_w,
                stride_h,
                depth_multiplier,
                fused_activation_function,
                dilation_w_factor,
                dilation_h_factor,
            }
            .into()
        }
        Op::TransposeConv2d { stride, padding, .. } => {
            let (padding, [stride_h, stride_w]) = (named(padding), narrow(stride));
            schema::TransposeConvOptions { padding, stride_w, stride_h, ..Default::default() }
                .into()
        }
        Op::Conv3d(window) => {
            let (padding, [stride_d, stride_h, stride_w]) =
                (named(window.padding), narrow(window.stride));
            let [dilation_d_factor, dilation_h_factor, dilation_w_factor] = narrow(window.dilation);
            schema::Conv3DOptions {
                padding,
                stride_d,
                stride_w,
                stride_h,
                fused_activation_function,
                dilation_d_factor,
                dilation_w_factor,
                dilation_h_factor,
            }
            .into()
        }
        Op::Pool2d { size, stride, padding, .. } => {
            let (padding, [stride_h, stride_w]) = (named(padding), narrow(stride));
            let [filter_height, filter_width] = narrow(size);
            schema::Pool2DOptions {
                padding,
                stride_w,
                stride_h,
                filter_width,
                filter_height,
                fused_activation_function,
            }
            .into()
        }
        _ => Options::None,
    }
}

/// Whether every bit is 0, which rules out -0.0.
fn is_zero(g: &Graph, value: Value) -> bool {
    g.splat_element(value).is_some_and(|element| element.bytes().iter().all(|&byte| byte == 0))
}

fn fixed<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Result<Vec<i64>> {
    let numbers = dims.into_iter().map(Dim::fixed).collect::<Option<_>>();
    numbers.ok_or_else(|| invalid!("internal error: a run-time size was not computed"))
}
