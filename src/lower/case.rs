//! `Case` as a balanced tree of `If`, which every runtime has.

use std::ops::Range;

use super::axes::index;
use crate::error::Result;
use crate::graph::{Block, Graph, Node, Value};
use crate::op::Op;
use crate::tensor::DType;

pub(super) fn lower(g: &Graph, node: &Node) -> Result<Vec<Value>> {
    let (selector, branches) = (node.inputs[0], node.regions.as_slice());
    if let [first, last] = branches {
        let run = |branch| move || g.inline(branch, &[]);
        let results = match g.def(selector) {
            Some((Op::Convert(_), &[flag])) if g.dtype(flag) == DType::Bool => {
                g.if_else(flag, run(last), run(first))
            }
            _ => g.if_else(g.eq(selector, 0)?, run(first), run(last)),
        };
        return Ok(results?.to_vec());
    }
    let selector = g.select(g.lt(selector, 0)?, index(g, branches.len()), selector)?;
    choose(g, selector, branches, 0..branches.len())
}

fn choose(
    g: &Graph,
    selector: Value,
    branches: &[Block],
    among: Range<usize>,
) -> Result<Vec<Value>> {
    if among.len() == 1 {
        return g.inline(&branches[among.start], &[]);
    }
    let middle = among.start.midpoint(among.end);
    let results = g.if_else(
        g.lt(selector, index(g, middle))?,
        || choose(g, selector, branches, among.start..middle),
        || choose(g, selector, branches, middle..among.end),
    )?;
    Ok(results.to_vec())
}
