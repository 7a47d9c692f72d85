//! Regular patterns of cells in a row-major array.

use std::ops::Range;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::product;
use crate::tensor::{Tensor, contiguous_strides};

/// The cells at `start + sum(index * stride)`, for every index of the sizes, in row-major order.
#[derive(Clone)]
pub(super) struct View {
    start: usize,
    /// Sizes and strides, with neighbours that run on from each other merged. Never empty.
    axes: SmallVec<[(usize, isize); 6]>,
}

impl View {
    pub fn new(start: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut merged = SmallVec::<[(usize, isize); 6]>::new();
        for (size, stride) in axes.into_iter().filter(|axis| axis.0 != 1) {
            match merged.last_mut() {
                Some(outer) if outer.1 == size as isize * stride => {
                    *outer = (outer.0 * size, stride)
                }
                _ => merged.push((size, stride)),
            }
        }
        if merged.is_empty() {
            merged.push((1, 1));
        }
        Self { start, axes: merged }
    }

    pub fn whole(shape: &[usize]) -> Self {
        Self::new(0, [(product(shape), 1)])
    }

    /// An array of shape `from` seen with shape `to`, aligned at the last axes.
    pub fn broadcast(from: &[usize], to: &[usize]) -> Self {
        let (added, kept) = to.split_at(to.len() - from.len());
        let kept = itertools::izip!(from, kept, contiguous_strides(from))
            .map(|(&from, &to, stride)| (to, if from == 1 { 0 } else { stride as isize }));
        Self::new(0, added.iter().map(|&size| (size, 0)).chain(kept))
    }

    /// A box inside an array of this shape.
    pub fn window(shape: &[usize], starts: &[usize], sizes: &[usize]) -> Self {
        let strides = contiguous_strides(shape);
        let start = starts.iter().zip(&strides).map(|(start, stride)| start * stride).sum();
        Self::new(start, sizes.iter().zip(strides).map(|(&size, stride)| (size, stride as isize)))
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.0).product()
    }

    /// Where the cell of this number is in the array.
    pub fn offset(&self, mut number: usize) -> usize {
        let mut offset = self.start as isize;
        for &(size, stride) in self.axes.iter().rev() {
            offset += (number % size) as isize * stride;
            number /= size;
        }
        offset as usize
    }

    /// Splits these cells into runs along the last axis, and gives each one's offset and length.
    fn runs(&self, cells: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let (length, mut next) = (self.last().0, cells.start);
        std::iter::from_fn(move || {
            (next < cells.end).then(|| {
                let run = (self.offset(next), (length - next % length).min(cells.end - next));
                next += run.1;
                run
            })
        })
    }

    fn last(&self) -> (usize, isize) {
        self.axes[self.axes.len() - 1]
    }

    pub fn read(&self, x: &Tensor, shape: &[usize]) -> Tensor {
        self.read_part(x, 0..self.len()).reshaped(shape)
    }

    /// These cells as a vector. Those that lie together in `x` are not copied.
    pub fn read_part(&self, x: &Tensor, cells: Range<usize>) -> Tensor {
        let (width, shape) = (x.dtype().size(), [cells.len()]);
        if let [(1.., 1)] = *self.axes {
            let bytes = (self.start + cells.start) * width..(self.start + cells.end) * width;
            if let Ok(shared) = Tensor::from_bytes(x.dtype(), &shape, x.bytes().slice(bytes)) {
                return shared;
            }
        }
        let mut result = Vec::with_capacity(cells.len() * width);
        self.append(x.bytes(), width, cells, &mut result);
        Tensor::from_storage(x.dtype(), &shape, result)
    }

    /// Copies these cells, of `width` bytes each, to the end of `target`.
    pub fn append(&self, source: &[u8], width: usize, cells: Range<usize>, target: &mut Vec<u8>) {
        let stride = self.last().1;
        for (offset, length) in self.runs(cells) {
            let first = target.len();
            match stride {
                1 => target.extend_from_slice(&source[offset * width..][..length * width]),
                _ => {
                    target.resize(first + length * width, 0);
                    let copy = match width {
                        1 => strided::<1>,
                        2 => strided::<2>,
                        4 => strided::<4>,
                        _ => strided::<8>,
                    };
                    copy(source, offset, stride, &mut target[first..]);
                }
            }
        }
    }

    /// Stores `x` in the cells of a [`View::window`] on `target`.
    pub fn write(&self, x: &Tensor, target: &mut [u8]) {
        let (width, mut source) = (x.dtype().size(), &x.bytes()[..]);
        let mut put = |offset: usize, length: usize| {
            let (run, rest) = source.split_at(length * width);
            target[offset * width..][..run.len()].copy_from_slice(run);
            source = rest;
        };
        match self.last().1 {
            1 => self.runs(0..x.len()).for_each(|(offset, length)| put(offset, length)),
            _ => (0..x.len()).for_each(|number| put(self.offset(number), 1)),
        }
    }
}

fn strided<const WIDTH: usize>(source: &[u8], offset: usize, stride: isize, target: &mut [u8])
where
    [u8; WIDTH]: Pod,
{
    let source: &[[u8; WIDTH]] = bytemuck::cast_slice(source);
    let target: &mut [[u8; WIDTH]] = bytemuck::cast_slice_mut(target);
    if stride == 0 {
        return target.fill(source[offset]);
    }
    for (index, cell) in target.iter_mut().enumerate() {
        *cell = source[offset.wrapping_add_signed(index as isize * stride)];
    }
}

/// Every index of `shape`, in row-major order.
pub(crate) fn positions(shape: &[usize]) -> impl Iterator<Item = SmallVec<[usize; 6]>> + use<'_> {
    (0..product(shape)).map(|number| position(shape, number))
}

/// The index of the cell of this number.
pub(super) fn position(shape: &[usize], mut number: usize) -> SmallVec<[usize; 6]> {
    let mut index = SmallVec::from_slice(shape);
    for entry in index.iter_mut().rev() {
        (*entry, number) = (number % *entry, number / *entry);
    }
    index
}
