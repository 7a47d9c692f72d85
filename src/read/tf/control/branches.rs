//! Builds an `If` or a `Case` whose results may be lists and handles as well as tensors.

use itertools::Itertools;

use crate::error::{Result, ensure, unsupported};
use crate::graph::{Block, Value};
use crate::op::Op;
use crate::read::tf::item::{Fault, Item};
use crate::read::tf::lists::Watermark;
use crate::read::tf::walk::Importer;
use crate::tensor::DType;

impl Importer<'_, '_> {
    /// The scalar that a branch or a loop goes by. Any tensor can be true or false.
    pub(super) fn selector(&mut self, item: &Item, dtype: DType) -> Result<Value> {
        let (g, value) = (self.g, self.tensor(item)?);
        match (dtype, g.rank(value)) {
            (DType::Bool, 1..) => g.gt(g.size(DType::I32, &g.ty(value).elements()), 0),
            _ => g.convert(g.to_scalar(value)?, dtype),
        }
    }

    /// The branch that is taken, if that is known now. Branch 0 of a condition is "else".
    pub(super) fn known_side(&self, selector: &Item, count: usize) -> Option<usize> {
        let Item::Tensor(value) = *selector else { return None };
        let side = *self.g.known_ints(value).filter(|_| self.g.rank(value) == 0)?.first()?;
        usize::try_from(side).ok().filter(|&side| side < count).or(count.checked_sub(1))
    }

    pub(super) fn build_branches(
        &mut self,
        selector: &Item,
        dtype: DType,
        count: usize,
        run: &mut dyn FnMut(&mut Self, usize) -> Result<Vec<Item>>,
    ) -> Result<Vec<Item>> {
        let g = self.g;
        let selector = match selector {
            Item::Fault(_) => selector.clone(),
            _ => Item::Tensor(self.selector(selector, dtype)?),
        };
        if let Some(side) = self.known_side(&selector, count) {
            return run(self, side);
        }
        let (outside, mut blocks, mut given) = (Watermark::now(), Vec::new(), Vec::new());
        for side in 0..count {
            blocks.push(g.region(&[], |_| {
                let items = run(self, side)?.into_iter().map(|item| self.dereference(item));
                given.push(items.collect::<Result<Vec<Item>>>()?);
                Ok(Vec::new())
            })?);
        }
        let alike = count > 0 && given.iter().map(Vec::len).all_equal();
        ensure!(alike, "the branches do not give equally many results");
        let columns =
            (0..given[0].len()).map(|at| given.iter().map(|items| &items[at]).collect_vec());
        let Item::Tensor(selector) = selector else {
            let all = given.iter().flatten().chain([&selector]);
            return Ok(self.faults.among(all).map_or(Vec::new(), |f| self.abandon(f, &blocks)));
        };
        // Each result is one that the branches agree on, or is like an item and among the op's.
        let mut results = Vec::new();
        for column in columns {
            let joined = match self.faults.among(column.iter().copied()) {
                Some(fault) => Ok((Item::Fault(fault), false)),
                None => self.join(&column, outside, &mut blocks),
            };
            results.push(joined.unwrap_or_else(|error| {
                (Item::Fault(self.faults.add(Some(error.at(&g.location())), Vec::new())), false)
            }));
        }
        let outputs = match dtype {
            DType::Bool => g.push(Op::If, &[selector], blocks.into_iter().rev().collect())?,
            _ => g.push(Op::Case, &[selector], blocks)?,
        };
        let chosen = results.iter_mut().filter(|result| result.1);
        chosen.zip(outputs).for_each(|((item, _), value)| *item = item.holding(value));
        Ok(results.into_iter().map(|result| result.0).collect())
    }

    /// The results of regions that cannot be used, as nothing tells when they run.
    pub(super) fn abandon(&mut self, fault: Fault, blocks: &[Block]) -> Vec<Item> {
        if blocks.iter().flat_map(|block| self.g.nodes(block)).any(|node| node.has_effects()) {
            self.faults.needed.push(fault);
        }
        vec![Item::Fault(fault)]
    }

    fn join(
        &self,
        column: &[&Item],
        outside: Watermark,
        blocks: &mut [Block],
    ) -> Result<(Item, bool)> {
        if column.iter().all_equal() {
            return Ok((column[0].clone(), false));
        }
        let g = self.g;
        let differ = || unsupported!("the branches give results of different kinds or ranks");
        let held = column.iter().find_map(|item| Some((*item, item.value()?)));
        let (like, sample) = held.ok_or_else(differ)?;
        let mut like = like.clone();
        let value = |item: &&Item| match (item, &mut like) {
            (Item::List(list), Item::List(like)) => {
                let list = list.stacked_like(g, g.ty(sample), outside)?;
                like.allow_for(&list);
                list.stacked().ok_or_else(differ)
            }
            _ => item.value().ok_or_else(differ),
        };
        let values: Vec<Value> = column.iter().map(value).try_collect()?;
        if !values.iter().map(|&value| (g.dtype(value), g.rank(value))).all_equal() {
            return Err(differ());
        }
        blocks.iter_mut().zip(values).for_each(|(block, value)| block.results.push(value));
        Ok((like, true))
    }
}
