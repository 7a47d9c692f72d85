//! Tensors saved in parts: partitioned variables, and those that a limit on shard size has cut.

use std::ops::Range;

use hlo2tflite_schema::protobuf::tensorflow::bundle_entry::Slice;
use itertools::Itertools;

use crate::error::{Result, ensure, invalid};
use crate::tensor::{Constant, Tensor, element_count};

/// A box within a tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part(Vec<Range<usize>>);

impl Part {
    /// Reads `RestoreV2`'s spelling: the whole shape, then `start,length` or `-` for each axis, as
    /// in `10 4 0,5:-`.
    pub fn parse(text: &str) -> Option<Self> {
        let (sizes, extents) = text.rsplit_once(' ')?;
        let range = |(size, extent): (&str, &str)| {
            let (start, length) = extent.split_once(',').unwrap_or(("0", size));
            let start: usize = start.parse().ok()?;
            Some(start..start.checked_add(length.parse().ok()?)?)
        };
        sizes.split(' ').zip(extents.split(':')).map(range).collect::<Option<_>>().map(Self)
    }

    pub(super) fn from_slice(slice: &Slice, sizes: &[usize]) -> Result<Self> {
        let ranges = slice.extent.iter().zip(sizes).map(|(extent, &size)| {
            let start = usize::try_from(extent.start).ok()?;
            let end = start.checked_add(extent.length.map_or(Ok(size), usize::try_from).ok()?)?;
            (end <= size).then_some(start..end)
        });
        let ranges = ranges.collect::<Option<Vec<_>>>().filter(|all| all.len() == sizes.len());
        ranges.map(Self).ok_or_else(|| invalid!("a part lies outside its tensor"))
    }

    fn sizes(&self) -> Vec<usize> {
        self.0.iter().map(Range::len).collect()
    }
}

/// The index key of a part, in an encoding that sorts as its numbers do.
pub(super) fn key(name: &str, slice: &Slice) -> Vec<u8> {
    let mut key = [&[0], name.as_bytes(), &[0, 1]].concat();
    match slice.extent.len() {
        0 => key.push(0),
        rank => key.extend([1, rank as u8]),
    }
    for number in slice.extent.iter().flat_map(|extent| [extent.start, extent.length.unwrap_or(-1)])
    {
        // A number of n bytes has its first n bits inverted, which leaves 7n - 1 for its magnitude.
        let bits = 64 - (number ^ (number >> 63)).leading_zeros() as usize;
        let length = bits / 7 + 1;
        let marked = i128::from(number) ^ (((1 << length) - 1) << (7 * length));
        key.extend(&marked.to_be_bytes()[16 - length..]);
    }
    key
}

/// The tensor that `pieces` tile.
pub(super) fn join(key: &str, sizes: &[usize], pieces: Vec<(Part, Constant)>) -> Result<Constant> {
    let (count, held) =
        (element_count(sizes)?, pieces.iter().map(|piece| piece.1.len()).sum::<usize>());
    let dtype = pieces.first().map(|piece| piece.1.dtype()).filter(|_| count == held);
    let dtype = dtype.ok_or_else(|| invalid!("the saved parts of {key} do not make it up"))?;
    for (part, piece) in &pieces {
        let fits = piece.dtype() == dtype && piece.shape() == part.sizes();
        ensure!(fits, "a part of {key} has the wrong type");
    }
    let (parts, pieces): (Vec<_>, Vec<_>) = pieces.into_iter().filter(|p| !p.1.is_empty()).unzip();
    let (shape, width) = (sizes.to_vec(), dtype.size());
    Constant::derived(dtype, sizes, format!("join {parts:?}"), pieces, move |pieces| {
        let mut data = vec![0; count * width];
        for (Part(ranges), piece) in parts.iter().zip(pieces) {
            let (row, outer) = ranges.split_last().unwrap_or((&(0..1), &[]));
            let rows = piece.bytes().chunks(row.len() * width);
            for (index, bytes) in outer.iter().cloned().multi_cartesian_product().zip(rows) {
                let index = index.into_iter().chain([row.start]);
                let offset = index.zip(&shape).fold(0, |offset, (at, size)| offset * size + at);
                data[offset * width..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        Tensor::from_bytes(dtype, &shape, data.into())
    })
}
