//! Operators that run subgraphs or handle variables. They pass tensors on as they are stored.

use itertools::Itertools;

use super::call::{Call, count};
use super::scope::{Lifter, Slot};
use crate::error::{Result, ensure};
use crate::graph::{Block, Graph, Value};
use crate::op::Op;
use crate::tensor::{Dim, Type};
use crate::tflite::{Code, schema};

impl Lifter<'_> {
    pub(super) fn control(&mut self, c: &Call) -> Result<Option<Vec<Slot>>> {
        let slots = || (0..c.inputs.len()).map(|at| c.slot(at)).collect::<Result<Vec<_>>>();
        let subgraphs: Vec<usize> =
            c.operator.operation.subgraphs().into_iter().map(count).try_collect()?;
        Ok(Some(match (c.code(), subgraphs.as_slice()) {
            (Code::While, &[condition, body]) => {
                self.while_loop(c.g, condition, body, &slots()?)?
            }
            (Code::If | Code::StablehloCase, _) => {
                let (selector, arguments) = (c.g.to_scalar(c.slot(0)?.data()?)?, &slots()?[1..]);
                let branches =
                    subgraphs.iter().map(|&branch| self.region(c.g, branch, &[], arguments));
                let op = if c.code() == Code::If { Op::If } else { Op::Case };
                c.g.push(op, &[selector], branches.collect::<Result<_>>()?)?
                    .into_iter()
                    .map(Slot::Data)
                    .collect()
            }
            (Code::StablehloComposite, &[body]) => self.composite(c, body, &slots()?)?,
            // What it runs has given the variables their first values.
            (Code::CallOnce, _) => Vec::new(),
            (Code::VarHandle, _) => vec![self.variables.handle(c.options())],
            (Code::ReadVariable, _) => vec![Slot::Data(self.variables.read(
                c.g,
                c.slot(0)?,
                c.graph.output_of(c.operator, 0),
            )?)],
            (Code::AssignVariable, _) => {
                self.variables.assign(c.g, c.slot(0)?, c.slot(1)?.data()?).map(|()| Vec::new())?
            }
            _ => return Ok(None),
        }))
    }

    /// A subgraph as a region whose parameters stand in for the leading data among `arguments`. Handles
    /// are known while converting, so no region takes or gives them.
    fn region(
        &mut self,
        g: &Graph,
        subgraph: usize,
        types: &[Type],
        arguments: &[Slot],
    ) -> Result<Block> {
        g.region(types, |params| {
            let results = self.subgraph(g, subgraph, &with_data(arguments, params))?;
            Ok(data(&results))
        })
    }

    fn while_loop(
        &mut self,
        g: &Graph,
        condition: usize,
        body: usize,
        initial: &[Slot],
    ) -> Result<Vec<Slot>> {
        let mut types = data(initial).into_iter().map(|x| g.ty(x).clone()).collect_vec();
        let mut varying = Vec::new();
        // A size that the body is seen to change becomes a symbol, which may then change others.
        let turn = loop {
            let (turn, known) = (self.region(g, body, &types, initial)?, varying.len());
            ensure!(
                turn.results.len() == types.len(),
                "the body gives {} of {} values",
                turn.results.len(),
                types.len()
            );
            for (ty, &next) in types.iter_mut().zip(&turn.results) {
                for (size, next) in ty.shape.iter_mut().zip(g.shape(next)) {
                    if size != next && !varying.contains(size) {
                        *size = varying.push_mut(Dim::unknown()).clone();
                    }
                }
            }
            if varying.len() == known {
                break turn;
            }
        };
        let test = g.region(&types, |state| {
            let results = self.subgraph(g, condition, &with_data(initial, state))?;
            results.into_iter().map(|slot| g.to_scalar(slot.data()?)).collect()
        })?;
        Ok(with_data(initial, &g.push(Op::While, &data(initial), vec![test, turn])?))
    }

    fn composite(&mut self, c: &Call, body: usize, arguments: &[Slot]) -> Result<Vec<Slot>> {
        let (g, options) = (c.g, c.options::<schema::StableHloCompositeOptions>());
        let Some(name) = options.name.filter(|name| self.options.keep_composites.contains(name))
        else {
            return self.subgraph(g, body, arguments);
        };
        let operands = data(arguments);
        let region = self.region(
            g,
            body,
            &operands.iter().map(|&x| g.ty(x).clone()).collect_vec(),
            arguments,
        )?;
        let op = Op::Composite {
            name: name.into(),
            attributes: options.composite_attributes.unwrap_or_default().into(),
        };
        Ok(g.push(op, &operands, vec![region])?.into_iter().map(Slot::Data).collect())
    }
}

fn data(slots: &[Slot]) -> Vec<Value> {
    slots.iter().filter_map(|slot| slot.data().ok()).collect()
}

/// `slots` with `values`, as far as they go, in place of its data.
fn with_data(slots: &[Slot], values: &[Value]) -> Vec<Slot> {
    let mut values = values.iter().copied().map(Slot::Data);
    slots
        .iter()
        .map(|&slot| if let Slot::Data(_) = slot { values.next().unwrap_or(slot) } else { slot })
        .collect()
}
