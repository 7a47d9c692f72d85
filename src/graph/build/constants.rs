//! Constants and sizes.

use crate::error::{Result, ensure, invalid};
use crate::graph::{Graph, Source, Value};
use crate::op::Op;
use crate::tensor::{Constant, DType, Dim, Tensor, Type};

/// The most integers that `read_dims` reads: two for each axis.
const MAX_DIMS: usize = 2 * crate::tensor::MAX_RANK;

impl Graph {
    /// Equal constants are one value.
    pub fn constant(&self, constant: impl Into<Constant>) -> Value {
        let constant = constant.into();
        self.intern(constant.ty(), Source::Constant(constant))
    }

    pub fn scalar(&self, dtype: DType, number: f64) -> Value {
        self.constant(Tensor::from_f64s(dtype, &[], [number]))
    }

    /// Exact for all 64 bits; wraps into narrower types.
    pub fn int_scalar(&self, dtype: DType, number: i64) -> Value {
        self.constant(Tensor::from_i64s(dtype, &[], [number]))
    }

    pub fn int_vector(&self, dtype: DType, numbers: &[i64]) -> Value {
        self.constant(Tensor::from_i64s(dtype, &[numbers.len()], numbers.iter().copied()))
    }

    /// `number` in every cell of a shape, symbolic or not.
    pub fn filled(&self, dtype: DType, shape: &[Dim], number: f64) -> Result<Value> {
        self.broadcast_to(self.scalar(dtype, number), shape)
    }

    /// A size as a scalar of `I32` or `I64`.
    pub fn size(&self, dtype: DType, dim: &Dim) -> Value {
        self.sizes_shaped(Type::scalar(dtype), vec![dim.clone()])
    }

    /// Sizes as a vector of `I32` or `I64`.
    pub fn sizes(&self, dtype: DType, dims: &[Dim]) -> Value {
        self.sizes_shaped(Type::new(dtype, [dims.len()]), dims.to_vec())
    }

    pub(in crate::graph) fn sizes_shaped(&self, ty: Type, dims: Vec<Dim>) -> Value {
        match (dims.iter().map(Dim::fixed).collect::<Option<Vec<_>>>(), ty.sizes()) {
            (Some(numbers), Some(shape)) => {
                self.constant(Tensor::from_i64s(ty.dtype, &shape, numbers))
            }
            _ => self.intern(ty, Source::Sizes(dims)),
        }
    }

    /// The elements of a small integer tensor as sizes. Each that only a run can tell is bound to a new
    /// symbol, with the promise that it is `least` or more.
    pub fn read_dims(&self, value: Value, least: i64) -> Result<Vec<Dim>> {
        let ty = self.ty(value);
        let count = ty.elements().size().filter(|&count| count <= MAX_DIMS && ty.dtype.is_int());
        let count = count.ok_or_else(|| invalid!("{ty} is not a short list of integers"))?;
        // Lists are put together from known and unknown parts, and the known ones must stay known.
        let (mut dims, mut parts) = (Vec::new(), vec![value]);
        while let Some(part) = parts.pop() {
            match (self.known_dims(part), self.def(part)) {
                (Some(known), _) => dims.extend(known),
                (_, Some((Op::Concat { axis: 0 }, inputs))) => parts.extend(inputs.iter().rev()),
                (_, Some((Op::Reshape(_), &[x]))) if self.ty(x).is_static() => parts.push(x),
                (_, Some((Op::Convert(DType::I32 | DType::I64), &[x])))
                    if matches!(self.dtype(x), DType::I32 | DType::I64) =>
                {
                    parts.push(x);
                }
                _ => dims.extend(self.bind(part, least)?),
            }
        }
        ensure!(dims.len() == count, "{ty} is not a short list of integers");
        Ok(dims)
    }

    fn bind(&self, value: Value, least: i64) -> Result<Vec<Dim>> {
        let promises_no_more = |dims: &&Vec<Dim>| dims.iter().all(|dim| dim.bounds().0 <= least);
        if let Some(dims) = self.bound.borrow().get(&value).filter(promises_no_more) {
            return Ok(dims.clone());
        }
        let count = self.ty(value).elements().size().unwrap_or(0);
        let dims: Vec<Dim> = (0..count).map(|_| Dim::at_least(least)).collect();
        for (index, dim) in dims.iter().enumerate() {
            let element = self.slice_axis(self.reshape(value, [count])?, 0, index, 1)?;
            self.push(Op::Bind(dim.clone()), &[self.to_scalar(element)?], Vec::new())?;
        }
        self.bound.borrow_mut().insert(value, dims.clone());
        Ok(dims)
    }
}
