//! Indices that count in even steps, which is how JAX slices an axis of symbolic size.

use super::proof::is_always_at_least;
use crate::graph::{Graph, Value};
use crate::op::{Binary, Comparison, Op, Span};
use crate::tensor::{DType, Dim};

/// The most ops between the indices and their `Iota`.
const MOST_OPS: usize = 12;

/// Larger numbers might wrap around.
const MOST_COEFFICIENT: i64 = 1 << 15;

/// `first`, `first + step`, ..., `count` of them. The step is not 0.
#[derive(Clone)]
pub(super) struct Progression {
    first: Dim,
    pub step: i64,
    count: Dim,
}

impl Progression {
    /// The elements of `indices`, in row-major order.
    pub fn of(g: &Graph, indices: Value) -> Option<Self> {
        Self::within(g, indices, MOST_OPS)
    }

    fn within(g: &Graph, value: Value, ops: usize) -> Option<Self> {
        let inner = |x| Self::within(g, x, ops.checked_sub(1)?);
        let with_size = |binary| {
            g.find_in_binary(value, binary, |x, size| {
                let [size] = <[Dim; 1]>::try_from(g.known_dims(size)?).ok()?;
                Some((inner(x)?, size))
            })
        };
        let found = match g.def(value)? {
            (Op::Iota(count), _) => Self { first: Dim::ZERO, step: 1, count: count.clone() },
            (Op::Reshape(_) | Op::Convert(DType::I32 | DType::I64), &[x]) => inner(x)?,
            (Op::Reverse(_), &[x]) if g.rank(x) == 1 => inner(x)?.reversed(),
            (Op::Binary(Binary::Add), _) => {
                let (x, size) = with_size(Binary::Add)?;
                Self { first: x.first + size, ..x }
            }
            (Op::Binary(Binary::Mul), _) => {
                let (x, size) = with_size(Binary::Mul)?;
                Self { first: x.first * &size, step: x.step.checked_mul(size.fixed()?)?, ..x }
            }
            (Op::Binary(Binary::Max), _) => {
                let (x, size) = with_size(Binary::Max)?;
                is_always_at_least(&x.least(), size).then_some(x)?
            }
            (Op::Binary(Binary::Min), _) => {
                let (x, size) = with_size(Binary::Min)?;
                is_always_at_least(&size, x.greatest()).then_some(x)?
            }
            // Negative indices are made to count from the end.
            (Op::Select, &[is_negative, _, x]) => {
                let (test, &[tested, zero]) = g.def(is_negative)? else { return None };
                (*test == Comparison::Lt.into() && tested == x && g.is_number(zero, 0.0))
                    .then_some(())?;
                inner(x).filter(|x| is_always_at_least(&x.least(), 0))?
            }
            _ => return None,
        };
        let is_small = |number: i64| (-MOST_COEFFICIENT..=MOST_COEFFICIENT).contains(&number);
        let is_plain = found.step != 0
            && is_small(found.step)
            && found.first.terms().all(|term| is_small(term.1));
        (is_plain && g.ty(value).elements() == found.count).then_some(found)
    }

    fn last(&self) -> Dim {
        &self.first + (&self.count - 1) * self.step
    }

    fn reversed(self) -> Self {
        Self { first: self.last(), step: -self.step, ..self }
    }

    fn least(&self) -> Dim {
        if self.step > 0 { self.first.clone() } else { self.last() }
    }

    fn greatest(&self) -> Dim {
        if self.step > 0 { self.last() } else { self.first.clone() }
    }

    /// The same cells in rising order, if they lie in an axis of `whole` cells.
    pub fn span(&self, whole: &Dim) -> Option<Span> {
        let start = self.least();
        let is_inside = is_always_at_least(&start, 0)
            && is_always_at_least(whole, &start)
            && is_always_at_least(whole, self.greatest() + 1);
        is_inside.then(|| Span {
            start,
            size: self.count.clone(),
            stride: self.step.unsigned_abs() as usize,
        })
    }
}
