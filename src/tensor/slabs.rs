//! Runs a constant's recipe a slab at a time, so that each slab is still in cache when it is written and
//! no step needs room for a whole weight.

use std::ops::Range;

use bytes::Bytes;
use itertools::Itertools;

use super::constant::{Flow, Recipe, Step};
use super::transpose::Transposition;
use super::{Constant, Tensor, mapped};
use crate::error::Result;

/// About how many bytes a slab has: half of a core's second-level cache.
const SLAB_BYTES: usize = 512 << 10;

/// A constant, ready to give any of its slabs on any thread. What cannot be done in parts is already done.
pub struct Slabs<'a> {
    constant: &'a Constant,
    source: Source<'a>,
}

enum Source<'a> {
    Whole(Bytes),
    Hex(&'a [u8]),
    Splat(&'a [u8]),
    Transposed(Bytes, Transposition),
    /// Rows of the result come from the same rows of the operands.
    Rows {
        step: &'a Step,
        shape: &'a [usize],
        axis: usize,
        operands: Vec<Operand<'a>>,
    },
    Joined(Vec<Slabs<'a>>),
}

enum Operand<'a> {
    Rows(Slabs<'a>),
    /// The same for every row.
    Broadcast(Tensor),
}

impl<'a> Slabs<'a> {
    pub fn new(constant: &'a Constant) -> Result<Self> {
        let source = match constant.recipe() {
            _ if constant.byte_len() <= SLAB_BYTES => {
                Source::Whole(constant.load()?.bytes().clone())
            }
            Recipe::Hex(digits) => Source::Hex(&digits.0),
            Recipe::Splat(element) => Source::Splat(element),
            Recipe::Transposed(source, order) => Source::Transposed(
                source.load()?.bytes().clone(),
                Transposition::new(source.shape(), order),
            ),
            Recipe::Derived(step @ Step { flow: Flow::Elementwise(shape), .. }) => {
                Self::by_rows(step, shape)?
            }
            Recipe::Derived(step @ Step { flow: Flow::Joined, .. }) => {
                Source::Joined(step.inputs.iter().map(Self::new).try_collect()?)
            }
            Recipe::Raw(_) | Recipe::Derived(_) => Source::Whole(constant.load()?.bytes().clone()),
        };
        Ok(Self { constant, source })
    }

    fn by_rows(step: &'a Step, shape: &'a [usize]) -> Result<Source<'a>> {
        let axis = shape.iter().position(|&size| size > 1).unwrap_or(0);
        let operand = |input: &'a Constant| match input.shape().get(axis) {
            Some(2..) => Self::new(input).map(Operand::Rows),
            _ => input.load().map(Operand::Broadcast),
        };
        Ok(Source::Rows {
            step,
            shape,
            axis,
            operands: step.inputs.iter().map(operand).try_collect()?,
        })
    }

    /// Ranges of elements that cover the constant, in order. All but the last have even lengths.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let (count, grain) = (self.constant.len(), self.grain());
        let step = (SLAB_BYTES / self.constant.dtype().size()).next_multiple_of(grain);
        let step = if step.is_multiple_of(2) { step } else { step + grain };
        (0..count).step_by(step).map(|start| start..count.min(start + step)).collect()
    }

    /// The number of elements that are best made together.
    fn grain(&self) -> usize {
        let grain = match &self.source {
            Source::Whole(_) | Source::Hex(_) | Source::Splat(_) => None,
            Source::Transposed(_, transposition) => Some(transposition.grain()),
            Source::Joined(parts) => parts.iter().map(Self::grain).max(),
            Source::Rows { shape, axis, operands, .. } => {
                let rows = operands.iter().map(|operand| match operand {
                    Operand::Rows(slabs) => {
                        slabs.grain().div_ceil(slabs.constant.len() / shape[*axis])
                    }
                    Operand::Broadcast(_) => 1,
                });
                rows.max().map(|rows| rows * (self.constant.len() / shape[*axis]))
            }
        };
        grain.unwrap_or(1)
    }

    /// Gives `consume` the bytes of these elements, and then lets go of the mapped pages that they lay in.
    pub fn with<T>(
        &self,
        range: Range<usize>,
        consume: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let consumed = consume(&self.read(range.clone())?);
        self.release(range);
        consumed
    }

    fn read(&self, range: Range<usize>) -> Result<Bytes> {
        let width = self.constant.dtype().size();
        let scaled = |range: Range<usize>, by: usize| range.start * by..range.end * by;
        // Some sources make whole rows only.
        let by_rows = |row: usize, make: &dyn Fn(Range<usize>) -> Result<Bytes>| {
            let first = range.start / row;
            let wanted = range.start - first * row..range.end - first * row;
            Ok(make(first..range.end.div_ceil(row))?.slice(scaled(wanted, width)))
        };
        match &self.source {
            Source::Whole(bytes) => Ok(bytes.slice(scaled(range, width))),
            Source::Hex(digits) => self.constant.decode_hex(&digits[scaled(range, 2 * width)]),
            Source::Splat(element) => Ok(element.repeat(range.len()).into()),
            Source::Transposed(source, transposition) => by_rows(
                transposition.row_len(),
                &|rows| Ok(transposition.rows(source, width, rows)),
            ),
            Source::Rows { step, shape, axis, operands } => {
                by_rows(self.constant.len() / shape[*axis], &|rows| {
                    let operands: Vec<Tensor> =
                        operands.iter().map(|x| x.rows(*axis, rows.clone())).try_collect()?;
                    Ok((step.compute)(&operands)?.bytes().clone())
                })
            }
            Source::Joined(parts) => {
                let pieces: Vec<Bytes> =
                    overlaps(parts, range).map(|(part, range)| part.read(range)).try_collect()?;
                Ok(pieces
                    .into_iter()
                    .exactly_one()
                    .unwrap_or_else(|pieces| pieces.collect_vec().concat().into()))
            }
        }
    }

    /// Only pages that no other slab needs. The rest go when this is dropped.
    fn release(&self, range: Range<usize>) {
        let width = self.constant.dtype().size();
        match &self.source {
            _ if self.constant.byte_len() <= 8 * SLAB_BYTES => {}
            Source::Whole(bytes) => mapped::release(&bytes[range.start * width..range.end * width]),
            Source::Hex(digits) => {
                mapped::release(&digits[2 * range.start * width..2 * range.end * width])
            }
            Source::Joined(parts) => {
                overlaps(parts, range).for_each(|(part, range)| part.release(range))
            }
            Source::Rows { operands, .. } => {
                for operand in operands {
                    if let Operand::Rows(slabs) = operand
                        && slabs.constant.len() == self.constant.len()
                    {
                        slabs.release(range.clone());
                    }
                }
            }
            Source::Splat(_) | Source::Transposed(..) => {}
        }
    }
}

impl Drop for Slabs<'_> {
    fn drop(&mut self) {
        self.constant.release();
    }
}

impl Operand<'_> {
    fn rows(&self, axis: usize, rows: Range<usize>) -> Result<Tensor> {
        let slabs = match self {
            Self::Rows(slabs) => slabs,
            Self::Broadcast(tensor) => return Ok(tensor.clone()),
        };
        let mut shape = slabs.constant.shape().to_vec();
        let row = slabs.constant.len() / std::mem::replace(&mut shape[axis], rows.len());
        Tensor::from_bytes(
            slabs.constant.dtype(),
            &shape,
            slabs.read(rows.start * row..rows.end * row)?,
        )
    }
}

/// Each part that has some of `range`, with which of its own elements those are.
fn overlaps<'s, 'a>(
    parts: &'s [Slabs<'a>],
    range: Range<usize>,
) -> impl Iterator<Item = (&'s Slabs<'a>, Range<usize>)> {
    let mut end = 0;
    parts.iter().filter_map(move |part| {
        let start = end;
        end += part.constant.len();
        let (from, to) = (range.start.max(start), range.end.min(end));
        (from < to).then(|| (part, from - start..to - start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::{DType, Permutation};

    fn counting(shape: &[usize]) -> Constant {
        Tensor::new(shape, (0..shape.iter().product::<usize>() as i32).collect()).into()
    }

    fn plus(a: &Constant, b: &Constant) -> Constant {
        let add = |x: &[Tensor]| crate::compute::run_one(&crate::op::Binary::Add.into(), x);
        Constant::elementwise(DType::I32, a.shape(), "add", vec![a.clone(), b.clone()], add)
            .unwrap()
    }

    #[test]
    fn slabs_make_up_the_whole() {
        let turned = |x: &Constant, order: &[usize]| {
            x.transposed(&Permutation::new(order).unwrap()).unwrap()
        };
        let matrix = counting(&[301, 503]);
        let hex = const_hex::encode(matrix.load().unwrap().bytes());
        let hex = Constant::from_hex(DType::I32, &[301, 503], hex.into()).unwrap();
        let splat = Constant::splat(&Tensor::new(&[], vec![3]), &[503, 301]).unwrap();
        let scaled =
            plus(&plus(&turned(&hex, &[1, 0]), &counting(&[503, 1])), &counting(&[1, 301]));
        let joined = Constant::joined(
            &[1013, 301],
            vec![scaled.clone(), counting(&[7, 301]), splat.clone()],
        )
        .unwrap();
        let recipes = [
            turned(&counting(&[5, 50, 7, 131]), &[0, 3, 1, 2]),
            plus(&turned(&matrix, &[1, 0]).reshaped(&[1, 43, 3521]), &counting(&[1, 43, 3521])),
            plus(&joined, &counting(&[])),
            matrix,
            hex,
            splat,
            scaled,
        ];
        for constant in recipes {
            let slabs = Slabs::new(&constant).unwrap();
            assert!(slabs.ranges().len() > 1, "{constant:?}");
            let bytes = slabs
                .ranges()
                .into_iter()
                .map(|range| slabs.with(range, |bytes| Ok(bytes.to_vec())).unwrap());
            assert!(bytes.concat() == *constant.load().unwrap().bytes(), "{constant:?}");
        }
    }
}
