//! Merging neighbouring axes that an op treats alike.

use std::ops::Range;

use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::tensor::{Dim, Shape};

/// Runs of axes, which together cover a shape in order.
pub(super) struct Groups(pub Vec<Range<usize>>);

impl Groups {
    /// Neighbours with equal keys merge. An axis without a key, as one of size 1, joins any group.
    pub fn by_key<K: PartialEq>(rank: usize, key: impl Fn(usize) -> Option<K>) -> Self {
        let (mut groups, mut current) = (Vec::<Range<usize>>::new(), None);
        for axis in 0..rank {
            let key = key(axis);
            match groups.last_mut() {
                Some(group) if key.is_none() || current.is_none() || key == current => {
                    group.end += 1
                }
                _ => groups.push(axis..axis + 1),
            }
            current = key.or(current);
        }
        Self(groups)
    }

    /// The axes before `axes`, those, and the axes after them: always three groups.
    pub fn around(axes: Range<usize>, rank: usize) -> Self {
        Self(vec![0..axes.start, axes.clone(), axes.end..rank])
    }

    /// One size for each group, and then the sizes that no group covers.
    pub fn sizes(&self, shape: &[Dim]) -> Shape {
        let covered = self.0.last().map_or(0, |group| group.end);
        let merged = self.0.iter().map(|group| shape[group.clone()].iter().product());
        merged.chain(shape[covered..].iter().cloned()).collect()
    }

    pub fn merge(&self, g: &Graph, x: Value) -> Result<Value> {
        if g.rank(x) == 0 { Ok(x) } else { g.reshape(x, self.sizes(g.shape(x))) }
    }
}
