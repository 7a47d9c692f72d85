//! What an operator does: a builtin with its options, or a custom op.

use super::Code;
use super::schema::{self, Activation, BuiltinOptions, BuiltinOptions2};

#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub code: Code,
    pub options: Options,
}

/// Made with `into()` from any table in [`schema`], and read with [`Operation::options`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Options {
    #[default]
    None,
    Builtin(BuiltinOptions),
    Builtin2(BuiltinOptions2),
    Custom {
        name: String,
        bytes: Vec<u8>,
    },
}

/// An option table.
pub trait Table: Into<Options> + Clone + Default {
    fn of(options: &Options) -> Option<&Self>;
    fn of_mut(options: &mut Options) -> Option<&mut Self>;
}

impl Operation {
    /// As in `Operation::new(Code::Softmax, schema::SoftmaxOptions { beta: 1.0 })`.
    pub fn new(code: Code, options: impl Into<Options>) -> Self {
        Self { code, options: options.into() }
    }

    /// A builtin that has no options.
    pub fn builtin(code: Code) -> Self {
        Self::new(code, Options::None)
    }

    pub fn custom(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self::new(Code::Custom, Options::Custom { name: name.into(), bytes })
    }

    /// `CONV_2D` and the like, or a custom op's own name.
    pub fn name(&self) -> &str {
        match &self.options {
            Options::Custom { name, .. } => name,
            _ => self.code.name(),
        }
    }

    /// The option table, or its defaults if the operation has none of that type.
    pub fn options<T: Table>(&self) -> T {
        T::of(&self.options).cloned().unwrap_or_default()
    }

    pub fn options_mut<T: Table>(&mut self) -> Option<&mut T> {
        T::of_mut(&mut self.options)
    }

    pub fn activation(&self) -> Activation {
        self.clone().activation_mut().map_or(Activation::None, |activation| *activation)
    }

    /// The function that it applies to its result, if it is of a kind that can.
    pub fn activation_mut(&mut self) -> Option<&mut Activation> {
        let Options::Builtin(table) = &mut self.options else { return None };
        macro_rules! field_of {
            ($($variant:ident),*) => {
                match table {
                    $(BuiltinOptions::$variant(table) => Some(&mut table.fused_activation_function),)*
                    _ => None,
                }
            };
        }
        field_of! {
            Conv2D, DepthwiseConv2D, TransposeConv, Conv3D, Pool2D, FullyConnected, Add, Sub, Mul, Div,
            Concatenation, L2Norm
        }
    }

    /// Whether running it may matter though nothing reads its results.
    pub fn may_have_effects(&self) -> bool {
        matches!(self.code, Code::AssignVariable | Code::HashtableImport | Code::Custom)
            || !self.subgraphs().is_empty()
    }

    /// The subgraphs that it runs, in the order of the option table's fields.
    pub fn subgraphs(&self) -> Vec<i32> {
        use {BuiltinOptions as First, BuiltinOptions2 as Second};
        match &self.options {
            Options::Builtin(First::If(o)) => vec![o.then_subgraph_index, o.else_subgraph_index],
            Options::Builtin(First::While(o)) => vec![o.cond_subgraph_index, o.body_subgraph_index],
            Options::Builtin(First::CallOnce(o)) => vec![o.init_subgraph_index],
            Options::Builtin2(table) => match table {
                Second::StablehloCase(o) => o.branch_subgraph_indices.clone().unwrap_or_default(),
                Second::StableHloComposite(o) => vec![o.decomposition_subgraph_index],
                Second::StablehloScatter(o) => vec![o.update_computation_subgraph_index],
                Second::StablehloReduceWindow(o) => vec![o.body_subgraph_index],
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }
}

impl From<Code> for Operation {
    fn from(code: Code) -> Self {
        Self::builtin(code)
    }
}

macro_rules! tables {
    ($slot:ident $union:ident: $($variant:ident $table:ident),*) => {$(
        impl From<schema::$table> for Options {
            fn from(table: schema::$table) -> Self {
                Self::$slot($union::$variant(Box::new(table)))
            }
        }

        impl Table for schema::$table {
            fn of(options: &Options) -> Option<&Self> {
                if let Options::$slot($union::$variant(table)) = options { Some(table) } else { None }
            }

            fn of_mut(options: &mut Options) -> Option<&mut Self> {
                if let Options::$slot($union::$variant(table)) = options { Some(table) } else { None }
            }
        }
    )*};
}

tables! { Builtin BuiltinOptions:
    Conv2D Conv2DOptions, DepthwiseConv2D DepthwiseConv2DOptions, Pool2D Pool2DOptions,
    Svdf SvdfOptions, Rnn RnnOptions, FullyConnected FullyConnectedOptions, Softmax SoftmaxOptions,
    Concatenation ConcatenationOptions, Add AddOptions, L2Norm L2NormOptions,
    LocalResponseNormalization LocalResponseNormalizationOptions, Lstm LstmOptions,
    ResizeBilinear ResizeBilinearOptions, Reshape ReshapeOptions, SpaceToDepth SpaceToDepthOptions,
    Mul MulOptions, Gather GatherOptions, Reducer ReducerOptions, Sub SubOptions, Div DivOptions,
    Squeeze SqueezeOptions, SequenceRnn SequenceRnnOptions, StridedSlice StridedSliceOptions,
    Split SplitOptions, Cast CastOptions, ArgMax ArgMaxOptions, TransposeConv TransposeConvOptions,
    SparseToDense SparseToDenseOptions, Shape ShapeOptions, ArgMin ArgMinOptions,
    FakeQuant FakeQuantOptions, Pack PackOptions, OneHot OneHotOptions, Unpack UnpackOptions,
    BidirectionalSequenceLstm BidirectionalSequenceLstmOptions,
    BidirectionalSequenceRnn BidirectionalSequenceRnnOptions,
    UnidirectionalSequenceLstm UnidirectionalSequenceLstmOptions,
    ResizeNearestNeighbor ResizeNearestNeighborOptions, LeakyRelu LeakyReluOptions,
    MirrorPad MirrorPadOptions, SplitV SplitVOptions, Unique UniqueOptions,
    ReverseSequence ReverseSequenceOptions, If IfOptions, While WhileOptions,
    DepthToSpace DepthToSpaceOptions, BatchMatMul BatchMatMulOptions, Cumsum CumsumOptions,
    CallOnce CallOnceOptions, Conv3D Conv3DOptions, Hashtable HashtableOptions,
    VarHandle VarHandleOptions, Random RandomOptions, Bucketize BucketizeOptions, Gelu GeluOptions
}

tables! { Builtin2 BuiltinOptions2:
    StablehloScatter StablehloScatterOptions, StablehloPad StablehloPadOptions,
    StablehloReduceWindow StablehloReduceWindowOptions, StablehloGather StablehloGatherOptions,
    StablehloRngBitGenerator StablehloRngBitGeneratorOptions,
    StableHloComposite StableHloCompositeOptions, StablehloCase StablehloCaseOptions
}
