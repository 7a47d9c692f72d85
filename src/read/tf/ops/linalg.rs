//! Factorisations, solves and determinants.

use super::Rule::{Many, One};
use super::{Call, Rules};
use crate::compose::linalg::{self, Triangular};
use crate::compose::{matrices, sizes};
use crate::error::{Result, ensure};
use crate::graph::{Graph, Value};
use crate::op::{Reduction, broadcast_shapes};
use crate::tensor::DType;

pub const RULES: Rules = &[
    ("Cholesky", One(|c| linalg::cholesky(c.g, c.input(0)?))),
    ("MatrixTriangularSolve", One(triangular_solve)),
    ("MatrixSolve", One(|c| solve(c, c.input(1)?))),
    ("MatrixInverse", One(inverse)),
    ("MatrixDeterminant", One(|c| product(c.g, determinant_factors(c)?))),
    ("LogMatrixDeterminant", Many(log_determinant)),
];

/// The first input, and its axes of rows and of columns.
fn square(c: &Call) -> Result<(Value, usize, usize)> {
    let (g, a) = (c.g, c.input(0)?);
    let rows = sizes::axis(-2, g.rank(a))?;
    ensure!(g.dim(a, rows)?.may_equal(g.dim(a, rows + 1)?), "{} is not square", g.ty(a));
    Ok((a, rows, rows + 1))
}

fn triangular_solve(c: &Call) -> Result<Value> {
    let (g, (a, rows, _), b) = (c.g, square(c)?, c.input(1)?);
    let (batch, sides) = g.shape(b).split_at(sizes::axis(-2, g.rank(b))?);
    let shape = [&broadcast_shapes([&g.shape(a)[..rows], batch])?, sides].concat();
    let (lower, transposed) = (c.attrs.or("lower", true)?, c.attrs.flag("adjoint")?);
    let system = Triangular { left: true, lower, unit_diagonal: false, transposed };
    linalg::triangular_solve(g, g.with_rank(a, shape.len())?, g.broadcast_to(b, &shape)?, system)
}

fn solve(c: &Call, b: Value) -> Result<Value> {
    let (g, (a, rows, columns)) = (c.g, square(c)?);
    let a = if c.attrs.flag("adjoint")? { g.move_axis(a, rows, columns)? } else { a };
    // Eliminating with `b` beside the matrix leaves an upper triangular system.
    let (both, side) = (linalg::lu(g, g.concat(&[a, b], columns)?)?.0, g.dim(a, rows)?);
    let upper = g.slice_axis(both, columns, 0, side)?;
    let system = Triangular { left: true, lower: false, unit_diagonal: false, transposed: false };
    linalg::triangular_solve(
        g,
        upper,
        g.slice_axis(both, columns, side, g.dim(b, columns)?)?,
        system,
    )
}

fn inverse(c: &Call) -> Result<Value> {
    let (g, a, none) = (c.g, c.input(0)?, c.g.int_scalar(DType::I32, 0));
    solve(c, matrices::band(g, g.filled(g.dtype(a), g.shape(a), 1.0)?, none, none)?)
}

/// The pivots, each negated if it took a swap of rows.
fn determinant_factors(c: &Call) -> Result<Value> {
    let (g, (a, rows, _)) = (c.g, square(c)?);
    let (factors, swapped) = linalg::lu(g, a)?;
    let pivots = matrices::diagonal(g, factors, 0)?;
    g.select(g.eq(swapped, g.iota(DType::I32, g.shape(swapped), rows)?)?, pivots, g.neg(pivots)?)
}

fn product(g: &Graph, factors: Value) -> Result<Value> {
    g.reduce_away(Reduction::Product, factors, &[g.rank(factors) - 1])
}

fn log_determinant(c: &Call) -> Result<Vec<Value>> {
    let (g, factors) = (c.g, determinant_factors(c)?);
    let sum = g.reduce_away(Reduction::Sum, g.log(g.abs(factors)?)?, &[c.last_axis(factors)?])?;
    Ok(vec![product(g, g.sign(factors)?)?, sum])
}
