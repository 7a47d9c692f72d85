//! Functions of JAX's own library whose bodies we replace. A name is only a hint: the body must give
//! the replacement's answers on some trial arguments.

use super::site::Site;
use crate::compose::special;
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::read::mlir::tree::Function;
use crate::tensor::{DType, Dim};

/// Past this many mentions of symbols, a quotient is left to be computed when the model runs.
const MOST_SYMBOLS: usize = 48;

/// The result of the call, if `function` is one of them.
pub(super) fn replaced(site: &Site, function: &Function) -> Option<Value> {
    match &*function.name {
        name if name.starts_with("floor_divide") => divided(site, function, |a, b| a.floor_div(b)),
        name if name.starts_with("remainder") => divided(site, function, |a, b| a.floor_mod(b)),
        name if name.starts_with("lgamma_impl") => single(site, function, special::lgamma),
        name if name.starts_with("digamma_impl") => single(site, function, special::digamma),
        _ => None,
    }
}

/// What the function gives with `last` in place of its last arguments. The dimension variables of a
/// polymorphic program come before those.
fn answer(site: &Site, function: &Function, last: &[Value]) -> Option<f64> {
    let others = &site.inputs[..site.inputs.len().checked_sub(last.len())?];
    match site.call(function, &[others, last].concat()).ok()?[..] {
        [result] => site.g.as_number(result),
        _ => None,
    }
}

/// Divisions of sizes. Their bodies correct a truncating division by sign, which cannot be followed
/// symbolically.
fn divided(site: &Site, function: &Function, divide: fn(&Dim, &Dim) -> Dim) -> Option<Value> {
    let (g, &[a, b]) = (site.g, site.inputs.last_chunk()?);
    let scalar = |x| g.known_dims(x).filter(|_| g.rank(x) == 0)?.pop();
    let (dividend, divisor, dtype) = (scalar(a)?, scalar(b)?, g.dtype(a));
    let agrees = |(x, y): (i64, i64)| {
        let given = answer(site, function, &[g.int_scalar(dtype, x), g.int_scalar(g.dtype(b), y)]);
        given.is_some_and(|given| divide(&x.into(), &y.into()) == given as i64)
    };
    let result = divide(&dividend, &divisor);
    let applies = dividend.fixed().and(divisor.fixed()).is_none()
        && divisor.is_at_least(1)
        && matches!(dtype, DType::I32 | DType::I64)
        && site.dtype().is_ok_and(|declared| declared == dtype)
        && result.symbols().len() <= MOST_SYMBOLS
        && [(23, 5), (-23, 5), (-21, 7), (0, 3), (2, 1)].into_iter().all(agrees);
    applies.then(|| g.size(dtype, &result))
}

/// Functions of `F32` that JAX computes in `F64` on the CPU, though the program never asked for it.
fn single(
    site: &Site,
    function: &Function,
    formula: fn(&Graph, Value) -> Result<Value>,
) -> Option<Value> {
    let (g, &x) = (site.g, site.inputs.last()?);
    let agrees = |point: f64| {
        let given = answer(site, function, &[g.filled(DType::F32, g.shape(x), point).ok()?])?;
        let ours = g.as_number(formula(g, g.scalar(DType::F32, point)).ok()?)?;
        Some((given - ours).abs() <= 1e-5 * ours.abs())
    };
    let applies = g.dtype(x) == DType::F32
        && [-2.25, 0.3, 7.5].into_iter().all(|point| agrees(point) == Some(true));
    applies.then(|| formula(g, x).ok())?
}
