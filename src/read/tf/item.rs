//! What flows along an edge while a graph is imported.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::lists::List;
use crate::error::{Error, Refusals, Result};
use crate::graph::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Tensor(Value),
    List(List),
    /// A handle, by its place in `Variables`.
    Resource(usize),
    /// A TensorFlow 1 variable, which any op may use as a tensor.
    Reference(usize),
    /// The handle of a TensorFlow 1 `TensorArray`, whose contents travel along its flow.
    Token,
    Fault(Fault),
}

pub type Items = smallvec::SmallVec<[Item; 1]>;

/// Stands for what a node would have given, had it converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fault(usize);

impl Item {
    pub fn fault(&self) -> Option<Fault> {
        if let Self::Fault(fault) = self { Some(*fault) } else { None }
    }

    /// The tensor that stands for it when the model runs.
    pub fn value(&self) -> Option<Value> {
        match self {
            Self::Tensor(value) => Some(*value),
            Self::List(list) => list.stacked(),
            _ => None,
        }
    }

    /// An item of the same kind that `value` stands for.
    pub fn holding(&self, value: Value) -> Self {
        match self {
            Self::List(list) => Self::List(list.holding(value)),
            _ => Self::Tensor(value),
        }
    }
}

/// Errors that count only if an output or an effect depends on them. Models are full of nodes that
/// do not convert and need not: the messages of assertions, savers, summaries.
#[derive(Default)]
pub struct Faults {
    all: Vec<(Option<Error>, Vec<Fault>)>,
    /// Those of literals. The op that takes one says more.
    minor: FxHashSet<Fault>,
    pub needed: Vec<Fault>,
}

impl Faults {
    pub fn add(&mut self, error: Option<Error>, causes: Vec<Fault>) -> Fault {
        if let (None, &[only]) = (&error, &causes[..]) {
            return only;
        }
        self.all.push((error, causes));
        Fault(self.all.len() - 1)
    }

    /// One fault for all of those among `items`.
    pub fn among<'i>(&mut self, items: impl IntoIterator<Item = &'i Item>) -> Option<Fault> {
        let causes = items.into_iter().filter_map(Item::fault).collect_vec();
        (!causes.is_empty()).then(|| self.add(None, causes))
    }

    pub fn demote(&mut self, fault: Fault) {
        self.minor.insert(fault);
    }

    /// Reports all that the needed faults stem from.
    pub fn finish(mut self) -> Result<()> {
        let (mut seen, mut errors) = (FxHashSet::default(), Vec::new());
        while let Some(fault) = self.needed.pop() {
            if seen.insert(fault) {
                let (error, causes) = std::mem::take(&mut self.all[fault.0]);
                errors.extend(error.map(|error| (fault, error)));
                self.needed.extend(causes);
            }
        }
        errors.sort_by_key(|error| error.0);
        let is_minor = |(fault, error): &(Fault, Error)| {
            self.minor.contains(fault) && matches!(error, Error::Unsupported(_))
        };
        if !errors.iter().all(is_minor) {
            errors.retain(|error| !is_minor(error));
        }
        let mut refusals = Refusals::default();
        for (_, error) in errors {
            refusals.absorb::<()>(Err(error))?;
        }
        refusals.finish()
    }
}
