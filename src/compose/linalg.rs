//! Factorisations and solves of matrices in the last two axes, as loops over rows or columns.

use crate::error::{Result, ensure, unsupported};
use crate::graph::{Graph, Value};
use crate::op::{Op, Reduction};
use crate::tensor::{DType, Dim};

/// Which triangular system to solve.
#[derive(Clone, Copy, Debug)]
pub struct Triangular {
    /// `a * x = b` rather than `x * a = b`.
    pub left: bool,
    /// The triangle of `a` that is read.
    pub lower: bool,
    /// The diagonal is taken to be 1.
    pub unit_diagonal: bool,
    /// The transpose of `a` stands in its place.
    pub transposed: bool,
}

/// Builds on matrices of one rank.
struct Matrices<'a> {
    g: &'a Graph,
    rows: usize,
    columns: usize,
}

impl<'a> Matrices<'a> {
    /// Also gives `x` in a type that is precise enough to work in.
    fn of(g: &'a Graph, x: Value) -> Result<(Self, Value)> {
        if g.dtype(x) == DType::C64 {
            return Err(unsupported!("it is not converted for complex numbers"));
        }
        ensure!(g.rank(x) >= 2 && g.dtype(x).is_float(), "{} is not a float matrix", g.ty(x));
        Ok((Self { g, rows: g.rank(x) - 2, columns: g.rank(x) - 1 }, g.convert(x, DType::F32)?))
    }

    fn side(&self, x: Value) -> Result<&'a Dim> {
        let side = self.g.dim(x, self.rows)?;
        ensure!(side.may_equal(self.g.dim(x, self.columns)?), "{} is not square", self.g.ty(x));
        Ok(side)
    }

    /// The row or column `index`, with its axis kept.
    fn line(&self, x: Value, axis: usize, index: Value) -> Result<Value> {
        self.g.take(x, self.g.reshape(index, [1])?, axis)
    }

    /// Each cell's position along `axis` of `x`, with the other sizes 1.
    fn positions(&self, x: Value, axis: usize) -> Result<Value> {
        let counts = self.g.op(Op::Iota(self.g.dim(x, axis)?.clone()), &[])?;
        self.g.place_axes(counts, &[axis], self.columns + 1)
    }

    fn transposed(&self, x: Value, wanted: bool) -> Result<Value> {
        if wanted { self.g.move_axis(x, self.rows, self.columns) } else { Ok(x) }
    }
}

/// The lower triangular `l` with `l * transpose(l) = a`. Only the lower triangle of `a` is read.
pub fn cholesky(g: &Graph, a: Value) -> Result<Value> {
    let dtype = g.dtype(a);
    let (m, a) = Matrices::of(g, a)?;
    let zeros = g.filled(DType::F32, g.shape(a), 0.0)?;
    let factor = g.for_loop(m.side(a)?, &[zeros], |j, state| {
        let l = state[0];
        let known = g.reduce(Reduction::Sum, g.mul(l, m.line(l, m.rows, j)?)?, &[m.columns])?;
        let column = g.sub(m.line(a, m.columns, j)?, known)?;
        let column = g.div(column, g.sqrt(m.line(column, m.rows, j)?)?)?;
        let is_new =
            g.and(g.ge(m.positions(l, m.rows)?, j)?, g.eq(m.positions(l, m.columns)?, j)?)?;
        Ok(vec![g.select(is_new, column, l)?])
    })?;
    g.convert(factor[0], dtype)
}

/// The `x` of the system, by substitution.
pub fn triangular_solve(g: &Graph, a: Value, b: Value, system: Triangular) -> Result<Value> {
    ensure!(g.rank(a) == g.rank(b), "{} and {} differ in rank", g.ty(a), g.ty(b));
    let dtype = g.dtype(b);
    let ((m, a), (_, b)) = (Matrices::of(g, a)?, Matrices::of(g, b)?);
    // A system on the right is the transpose of one on the left.
    let flips = system.transposed == system.left;
    let (a, b) = (m.transposed(a, flips)?, m.transposed(b, !system.left)?);
    let (side, is_lower) = (m.side(a)?, system.lower != flips);
    let zeros = g.filled(DType::F32, g.shape(b), 0.0)?;
    let solution = g.for_loop(side, &[zeros], |step, state| {
        let (x, positions) = (state[0], m.positions(b, m.rows)?);
        let i = if is_lower { step } else { g.sub(g.size(DType::I32, &(side - 1)), step)? };
        let weights = m.transposed(m.line(a, m.rows, i)?, true)?;
        let is_solved = if is_lower { g.lt(positions, i)? } else { g.gt(positions, i)? };
        let known = g.mul(g.select(is_solved, weights, 0.0)?, x)?;
        let mut row = g.sub(m.line(b, m.rows, i)?, g.reduce(Reduction::Sum, known, &[m.rows])?)?;
        if !system.unit_diagonal {
            row = g.div(row, m.line(weights, m.rows, i)?)?;
        }
        Ok(vec![g.select(g.eq(positions, i)?, row, x)?])
    })?;
    g.convert(m.transposed(solution[0], !system.left)?, dtype)
}

/// LU with partial pivoting: both factors in one matrix, without the unit diagonal of the lower, and
/// the `I32` row that was swapped in at each step.
pub fn lu(g: &Graph, a: Value) -> Result<(Value, Value)> {
    let dtype = g.dtype(a);
    let (m, a) = Matrices::of(g, a)?;
    let steps = g.dim(a, m.rows)?.smaller(g.dim(a, m.columns)?);
    let pivots =
        g.filled(DType::I32, &[&g.shape(a)[..m.rows], std::slice::from_ref(&steps)].concat(), 0.0)?;
    let results = g.for_loop(&steps, &[a, pivots], |k, state| {
        let (a, pivots) = (state[0], state[1]);
        let (rows, columns) = (m.positions(a, m.rows)?, m.positions(a, m.columns)?);
        let sizes = g.select(g.ge(rows, k)?, g.abs(m.line(a, m.columns, k)?)?, -1.0)?;
        let pivot = g.op(Op::ArgExtreme { axis: m.rows, greatest: true }, &[sizes])?;
        let top = g.op(Op::Take { axis: m.rows, batch_axes: m.rows }, &[a, pivot])?;
        let a = g.select(g.eq(rows, g.expand(pivot, m.columns)?)?, m.line(a, m.rows, k)?, a)?;
        let a = g.select(g.eq(rows, k)?, top, a)?;
        let diagonal = m.line(top, m.columns, k)?;
        let factors =
            g.div(m.line(a, m.columns, k)?, g.select(g.eq(diagonal, 0.0)?, 1.0, diagonal)?)?;
        let below = g.select(g.gt(columns, k)?, g.sub(a, g.mul(factors, top)?)?, factors)?;
        let a = g.select(g.and(g.gt(rows, k)?, g.ge(columns, k)?)?, below, a)?;
        let is_step = g.eq(g.op(Op::Iota(steps.clone()), &[])?, k)?;
        Ok(vec![a, g.select(is_step, pivot, pivots)?])
    })?;
    Ok((g.convert(results[0], dtype)?, results[1]))
}
