//! Shapes, axes and positions that an op takes as tensors.

use itertools::Itertools;

use crate::error::{Result, ensure, invalid};
use crate::graph::{Graph, Value};
use crate::tensor::{DType, Dim, MAX_RANK};

/// The promise to give `read_dim` for a number that may be anything.
pub const ANY: i64 = i32::MIN as i64;

/// An axis that may count from the end.
pub fn axis(index: i64, rank: usize) -> Result<usize> {
    let axis = usize::try_from(if index < 0 { index + rank as i64 } else { index });
    axis.ok().filter(|&axis| axis < rank).ok_or_else(|| invalid!("rank {rank} has no axis {index}"))
}

/// The one integer in `value`, which is `least` or more.
pub fn read_dim(g: &Graph, value: Value, least: i64) -> Result<Dim> {
    let dims = g.read_dims(value, least)?.into_iter().exactly_one();
    dims.map_err(|_| invalid!("{} is not a single integer", g.ty(value)))
}

/// The scalars of a short list of integers. Each is known if it can be, whatever the others are.
pub fn elements(g: &Graph, list: Value) -> Result<Vec<Value>> {
    let count =
        g.ty(list).elements().size().filter(|&count| count <= MAX_RANK && g.dtype(list).is_int());
    let count = count.ok_or_else(|| invalid!("{} is not a short list of integers", g.ty(list)))?;
    let flat = g.reshape(list, [count])?;
    (0..count).map(|index| g.to_scalar(g.slice_axis(flat, 0, index, 1)?)).collect()
}

/// The value of an integer scalar, if it takes no run to tell.
pub fn known_dim(g: &Graph, scalar: Value) -> Option<Dim> {
    g.known_dims(scalar)?.pop()
}

/// Sizes of which one may be -1, for what `rest` makes of all the others. With `are_binding`, the
/// others leave no size any choice.
pub fn with_wildcard(
    g: &Graph,
    sizes: &[Value],
    are_binding: bool,
    rest: impl Fn(&[Dim]) -> Dim,
) -> Result<Vec<Dim>> {
    let is_wild = |size: &Value| g.is_number(*size, -1.0);
    let open = sizes.iter().positions(|size| known_dim(g, *size).is_none()).collect_vec();
    ensure!(sizes.iter().filter(|size| is_wild(size)).count() <= 1, "more than one size is -1");
    // A single unknown size is what the others leave, whether it is -1 or not.
    let single = open.iter().copied().exactly_one().ok().filter(|_| are_binding);
    if let Some(at) = sizes.iter().position(is_wild).or(single) {
        let others = sizes[..at].iter().chain(&sizes[at + 1..]);
        let mut dims: Vec<Dim> = others.map(|&size| read_dim(g, size, 0)).try_collect()?;
        dims.insert(at, rest(&dims));
        return Ok(dims);
    }
    let given: Vec<Dim> = sizes.iter().map(|&size| read_dim(g, size, -1)).try_collect()?;
    let mut dims = given.clone();
    for at in open {
        let others = [&given[..at], &given[at + 1..]].concat();
        let wild = g.size(DType::I32, &rest(&others));
        let size = g.convert(sizes[at], DType::I32)?;
        dims[at] = read_dim(g, g.select(g.lt(size, 0)?, wild, size)?, 0)?;
    }
    Ok(dims)
}

/// Reshapes to the integers in `shape`.
pub fn reshape(g: &Graph, x: Value, shape: Value) -> Result<Value> {
    let total = g.ty(x).elements();
    let rest = |others: &[Dim]| {
        let product: Dim = others.iter().product();
        total.exact_div(&product).unwrap_or_else(|| total.floor_div(product.larger(1)))
    };
    let sizes = elements(g, shape)?;
    // Beside a size of 0, any size fits.
    let are_binding = total.is_at_least(1)
        || sizes.iter().filter_map(|&size| known_dim(g, size)).all(|size| size.is_at_least(1));
    g.reshape(x, with_wildcard(g, &sizes, are_binding, rest)?)
}

/// `start`, `start + step`, ... up to but without `limit`.
pub fn range(g: &Graph, start: Value, limit: Value, step: Value) -> Result<Value> {
    use crate::op::{Binary, Unary};
    ensure!(!g.is_number(step, 0.0), "the step of a range is 0");
    let count = match g.dtype(start).is_float() {
        true => g.convert(g.op(Unary::Ceil, &[g.div(g.sub(limit, start)?, step)?])?, DType::I32)?,
        false if g.is_number(step, 1.0) => g.sub(limit, start)?,
        false => g.neg(g.binary(Binary::FloorDiv, g.sub(start, limit)?, step)?)?,
    };
    let count = read_dim(g, g.max(count, 0)?, 0)?;
    g.add(g.mul(g.iota(g.dtype(start), &[count], 0)?, step)?, start)
}
