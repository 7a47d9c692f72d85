//! Finds constants that are made the same way from equal bytes, wherever those bytes lie.

use std::hash::BuildHasher;

use bytes::Bytes;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::constant::Recipe;
use super::{Constant, DType, Permutation, mapped};

/// Data is first told apart by its length and this many leading bytes, so most is never read.
const HEAD_BYTES: usize = 64;

/// Equal for two constants only if their elements are. Their shapes may differ.
#[derive(PartialEq, Eq, Hash)]
pub struct Identity(DType, usize, Making);

#[derive(PartialEq, Eq, Hash)]
enum Making {
    /// The address of the first equal bytes that were seen.
    Raw(usize),
    Hex(usize),
    Splat(Bytes),
    Transposed(Box<Operand>, Permutation),
    Derived(String, Vec<Operand>),
}

type Operand = (Identity, Vec<usize>);

/// Identities are comparable only if one `Identities` gave them.
#[derive(Default)]
pub struct Identities {
    /// By address and length. Holding the bytes keeps the address from being reused.
    known: FxHashMap<(usize, usize), (Bytes, usize)>,
    /// By length and head: the first such data, until a second makes it worth hashing.
    by_head: FxHashMap<(usize, u64), Option<Bytes>>,
    by_hash: FxHashMap<u64, Bytes>,
}

impl Identities {
    pub fn of(&mut self, constant: &Constant) -> Identity {
        let making = match constant.recipe() {
            Recipe::Raw(data) => Making::Raw(self.first_equal(&data.0)),
            Recipe::Hex(digits) => Making::Hex(self.first_equal(&digits.0)),
            Recipe::Splat(element) => Making::Splat(element.clone()),
            Recipe::Transposed(source, order) => {
                Making::Transposed(Box::new(self.operand(source)), order.clone())
            }
            Recipe::Derived(step) => Making::Derived(
                step.name.clone(),
                step.inputs.iter().map(|input| self.operand(input)).collect(),
            ),
        };
        Identity(constant.dtype(), constant.len(), making)
    }

    fn operand(&mut self, constant: &Constant) -> Operand {
        (self.of(constant), constant.shape().to_vec())
    }

    fn first_equal(&mut self, data: &Bytes) -> usize {
        let place = (data.as_ptr() as usize, data.len());
        if let Some((_, first)) = self.known.get(&place) {
            return *first;
        }
        let head = (data.len(), FxBuildHasher.hash_one(&data[..data.len().min(HEAD_BYTES)]));
        let first = match self.by_head.insert(head, None) {
            None => {
                self.by_head.insert(head, Some(data.clone()));
                place.0
            }
            Some(unhashed) => {
                unhashed.inspect(|earlier| _ = self.by_content(earlier));
                self.by_content(data)
            }
        };
        mapped::release(data);
        self.known.insert(place, (data.clone(), first));
        first
    }

    fn by_content(&mut self, data: &Bytes) -> usize {
        let first =
            self.by_hash.entry(FxBuildHasher.hash_one(&data[..])).or_insert_with(|| data.clone());
        let equal = if first.as_ptr() == data.as_ptr() || first == data {
            first.as_ptr()
        } else {
            data.as_ptr()
        };
        mapped::release(first);
        equal as usize
    }
}
