//! Elementwise formulas written with Rust's operators.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Sub};

use crate::error::{Error, Result, invalid, unsupported};
use crate::graph::{Graph, Operand, Value};
use crate::op::{Binary, Comparison, Op, Unary};
use crate::tensor::DType;

struct Scope<'a> {
    g: &'a Graph,
    /// The first failure. The terms built after it mean nothing.
    error: RefCell<Option<Error>>,
}

/// A value inside a [`formula`].
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    scope: &'a Scope<'a>,
    value: Value,
}

/// Builds a function of real numbers. Half types are computed in `F32` and rounded once.
pub(super) fn formula<const N: usize>(
    g: &Graph,
    operands: [Value; N],
    build: impl for<'a> FnOnce([Term<'a>; N]) -> Term<'a>,
) -> Result<Value> {
    let dtype = g.dtype(operands[0]);
    match dtype {
        DType::C64 => return Err(unsupported!("it is not converted for complex numbers")),
        _ if !dtype.is_float() => return Err(invalid!("it takes floats, not {dtype}")),
        _ => {}
    }
    let scope = Scope { g, error: RefCell::new(None) };
    let widened = |value| Term { scope: &scope, value }.then(g.convert(value, DType::F32));
    let result = build(operands.map(widened)).value;
    scope.error.take().map_or_else(|| g.convert(result, dtype), Err)
}

macro_rules! unary_methods {
    ($($method:ident: $unary:ident),*) => {$(
        pub fn $method(self) -> Self {
            self.then(self.scope.g.op(Unary::$unary, &[self.value]))
        }
    )*};
}

macro_rules! binary_methods {
    ($($method:ident: $op:expr),*) => {$(
        pub fn $method(self, other: impl Into<Operand>) -> Self {
            self.binary($op, self, other)
        }
    )*};
}

impl Term<'_> {
    unary_methods!(abs: Abs, sign: Sign, floor: Floor, round: Round, sqrt: Sqrt, exp: Exp,
        log: Log, log1p: Log1p, sin: Sin, cos: Cos);

    binary_methods!(pow: Binary::Pow, min: Binary::Min, max: Binary::Max, atan2: Binary::Atan2,
        eq: Comparison::Eq, ne: Comparison::Ne, lt: Comparison::Lt, le: Comparison::Le);

    /// `if_true` where this condition holds, else `if_false`.
    pub fn select(self, if_true: impl Into<Operand>, if_false: impl Into<Operand>) -> Self {
        self.then(self.scope.g.select(self.value, if_true, if_false))
    }

    /// A scalar of this term's element type.
    pub fn number(self, number: f64) -> Self {
        Self { value: self.scope.g.scalar(self.scope.g.dtype(self.value), number), ..self }
    }

    /// The polynomial with these coefficients, the constant one first.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let terms = coefficients.iter().rev().map(|&coefficient| self.number(coefficient));
        terms.reduce(|sum, coefficient| sum * self + coefficient).unwrap_or(self.number(0.0))
    }

    fn binary(self, op: impl Into<Op>, a: impl Into<Operand>, b: impl Into<Operand>) -> Self {
        self.then(self.scope.g.binary(op, a, b))
    }

    fn then(self, built: Result<Value>) -> Self {
        let value = built.unwrap_or_else(|error| {
            self.scope.error.borrow_mut().get_or_insert(error);
            self.value
        });
        Self { value, ..self }
    }
}

impl From<Term<'_>> for Operand {
    fn from(term: Term) -> Self {
        term.value.into()
    }
}

impl Neg for Term<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.then(self.scope.g.neg(self.value))
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $binary:ident),*) => {$(
        impl<T: Into<Operand>> $Trait<T> for Term<'_> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.binary(Binary::$binary, self, other)
            }
        }

        impl<'a> $Trait<Term<'a>> for f64 {
            type Output = Term<'a>;
            fn $method(self, term: Term<'a>) -> Term<'a> {
                term.binary(Binary::$binary, self, term)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);
