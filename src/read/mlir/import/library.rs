//! Functions of JAX's own library whose bodies we replace. A name is only a hint: the body must give
//! the replacement's answers on some trial arguments.

use itertools::Itertools;

use super::site::Site;
use crate::compose::special;
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::{Op, ResizeKind, Sampling};
use crate::read::mlir::tree::Function;
use crate::tensor::{DType, Dim, Shape, Tensor, Type};

/// Past this many mentions of symbols, a quotient is left to be computed when the model runs.
const MOST_SYMBOLS: usize = 48;
const MOST_TRIAL_CELLS: usize = 1 << 18;

/// The result of the call, if `function` is one of them.
pub(super) fn replaced(site: &Site, function: &Function) -> Option<Value> {
    match &*function.name {
        name if name.starts_with("floor_divide") => divided(site, function, |a, b| a.floor_div(b)),
        name if name.starts_with("remainder") => divided(site, function, |a, b| a.floor_mod(b)),
        name if name.starts_with("_resize") => enlarged(site, function),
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

/// `jax.image.resize` of an image of dynamic size by whole factors. Its body works out the weights of
/// every pair of rows as the model runs.
fn enlarged(site: &Site, function: &Function) -> Option<Value> {
    let (g, (&x, variables)) = (site.g, site.inputs.split_last()?);
    (g.dtype(x) == DType::F32 && g.rank(x) == 4 && !g.ty(x).is_static()).then_some(())?;
    let only_result =
        |arguments: &[Value]| site.call(function, arguments).ok()?.into_iter().exactly_one().ok();
    let factors = g
        .shape(only_result(&site.inputs)?)
        .iter()
        .zip(g.shape(x))
        .map(|(to, from)| to.exact_div(from)?.size().filter(|&factor| factor > 0));
    let (channels, factors) = match factors.collect::<Option<Vec<_>>>()?[..] {
        [1, 1, 1, 1] => return None,
        [1, height, width, 1] => (3, [height, width]),
        [1, 1, height, width] => (1, [height, width]),
        _ => return None,
    };
    let resized = |x: Value, kind| {
        let image = g.move_axis(x, channels, 3).ok()?;
        let size = [0, 1].map(|axis| &g.shape(image)[axis + 1] * factors[axis]);
        let resize = Op::Resize { kind, sampling: Sampling::HalfPixel, size };
        g.move_axis(g.op(resize, &[image]).ok()?, 3, channels).ok()
    };

    let on_trial = |size: &Dim| size.substitute(&|_| Some(5.into()));
    let trial = Type::new(DType::F32, g.shape(x).iter().map(on_trial));
    let cells = trial.elements().size().filter(|&cells| cells <= MOST_TRIAL_CELLS)?;
    let pixels = (0..cells).map(|cell| libm::sin((cell as f64).powi(2)));
    let image = g.constant(Tensor::from_f64s(DType::F32, &trial.sizes()?, pixels));
    let variable = |&size: &Value| {
        let sizes: Shape = g.known_dims(size).filter(|_| g.rank(size) == 0)?;
        Some(g.size(g.dtype(size), &on_trial(sizes.first()?)))
    };
    let arguments =
        variables.iter().map(variable).chain([Some(image)]).collect::<Option<Vec<_>>>()?;
    let given = g.known(only_result(&arguments)?)?.to_f64s();
    let agrees = |&kind: &ResizeKind| {
        let ours = resized(image, kind).and_then(|ours| g.known(ours)).map(|ours| ours.to_f64s());
        ours.is_some_and(|ours| {
            ours.len() == given.len() && ours.iter().zip(&given).all(|(a, b)| (a - b).abs() <= 1e-5)
        })
    };
    resized(x, [ResizeKind::Nearest, ResizeKind::Bilinear].into_iter().find(agrees)?)
}
