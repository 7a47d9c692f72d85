//! Elementwise ops and reductions. Operands broadcast as in NumPy, and may be plain numbers.

use itertools::Itertools;

use crate::error::{Result, invalid};
use crate::graph::{Graph, Value, Values};
use crate::op::{Binary, Comparison, Op, Reduction, Unary};
use crate::tensor::{DType, Dim};

/// A value, or a number that takes the element type of the value beside it.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Value(Value),
    Float(f64),
    Int(i64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

macro_rules! unary_methods {
    ($($method:ident: $unary:ident),*) => {$(
        pub fn $method(&self, x: Value) -> Result<Value> {
            self.op(Unary::$unary, &[x])
        }
    )*};
}

macro_rules! binary_methods {
    ($($method:ident: $op:expr),*) => {$(
        pub fn $method(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
            self.binary($op, a, b)
        }
    )*};
}

impl Graph {
    unary_methods!(abs: Abs, neg: Neg, not: Not, sign: Sign, floor: Floor, square: Square, sqrt: Sqrt,
        rsqrt: Rsqrt, exp: Exp, log: Log, sin: Sin, cos: Cos, tanh: Tanh, logistic: Logistic);

    binary_methods!(add: Binary::Add, sub: Binary::Sub, mul: Binary::Mul, div: Binary::Div,
        pow: Binary::Pow, max: Binary::Max, min: Binary::Min, and: Binary::And, or: Binary::Or,
        xor: Binary::Xor, eq: Comparison::Eq, ne: Comparison::Ne, lt: Comparison::Lt,
        le: Comparison::Le, gt: Comparison::Gt, ge: Comparison::Ge);

    /// A `Binary` or a `Comparison`.
    pub fn binary(
        &self,
        op: impl Into<Op>,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Result<Value> {
        self.elementwise(op.into(), &self.pair(a.into(), b.into())?)
    }

    /// At least one branch must be a value.
    pub fn select(
        &self,
        condition: Value,
        if_true: impl Into<Operand>,
        if_false: impl Into<Operand>,
    ) -> Result<Value> {
        let [if_true, if_false] = self.pair(if_true.into(), if_false.into())?;
        self.elementwise(Op::Select, &[condition, if_true, if_false])
    }

    /// `min(max(x, low), high)`
    pub fn clamp(
        &self,
        x: Value,
        low: impl Into<Operand>,
        high: impl Into<Operand>,
    ) -> Result<Value> {
        self.min(self.max(x, low)?, high)
    }

    pub fn convert(&self, x: Value, dtype: DType) -> Result<Value> {
        self.op(Op::Convert(dtype), &[x])
    }

    pub fn bitcast(&self, x: Value, dtype: DType) -> Result<Value> {
        self.op(Op::Bitcast(dtype), &[x])
    }

    /// Any elementwise op, on operands of any ranks.
    pub fn elementwise(&self, op: Op, operands: &[Value]) -> Result<Value> {
        let rank = operands.iter().map(|&x| self.rank(x)).max().unwrap_or(0);
        let aligned = |&x: &Value| if self.rank(x) == 0 { Ok(x) } else { self.with_rank(x, rank) };
        self.op(op, &operands.iter().map(aligned).collect::<Result<Values>>()?)
    }

    /// The reduced axes, in any order, stay with size 1.
    pub fn reduce(&self, reduction: Reduction, x: Value, axes: &[usize]) -> Result<Value> {
        self.op(Op::Reduce { reduction, axes: axes.iter().copied().sorted().collect() }, &[x])
    }

    /// The reduced axes go.
    pub fn reduce_away(&self, reduction: Reduction, x: Value, axes: &[usize]) -> Result<Value> {
        self.squeeze(self.reduce(reduction, x, axes)?, axes)
    }

    /// A size as a scalar of any element type.
    pub fn size_as(&self, dtype: DType, dim: &Dim) -> Result<Value> {
        self.convert(
            self.size(if dim.fixed().is_some() { DType::I64 } else { DType::I32 }, dim),
            dtype,
        )
    }

    fn pair(&self, a: Operand, b: Operand) -> Result<[Value; 2]> {
        let ((Operand::Value(like), _) | (_, Operand::Value(like))) = (a, b) else {
            return Err(invalid!("two plain numbers have no element type"));
        };
        Ok([a, b].map(|operand| match operand {
            Operand::Value(value) => value,
            Operand::Float(number) => self.scalar(self.dtype(like), number),
            Operand::Int(number) => self.int_scalar(self.dtype(like), number),
        }))
    }
}
