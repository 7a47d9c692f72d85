//! Checks that a pass left the graph well-formed.

use super::{Block, Graph, Source, Value};
use crate::error::{Result, ensure};

impl Graph {
    /// Every value is defined before its uses, and every node's types are those that its op gives.
    pub fn verify(&self) -> Result<()> {
        let checked = self.verify_block(&self.body, &mut vec![false; self.value_count()]);
        checked.map_err(|error| error.within("internal error"))
    }

    fn verify_block(&self, block: &Block, visible: &mut [bool]) -> Result<()> {
        let check_visible = |values: &[Value], visible: &[bool]| {
            let floats =
                |value| matches!(self.source(value), Source::Constant(_) | Source::Sizes(_));
            let defined = values.iter().all(|&value| visible[value.index()] || floats(value));
            ensure!(defined, "a value is used where it is not defined");
            Ok(())
        };
        let mut own = block.params.clone();
        own.iter().for_each(|value| visible[value.index()] = true);
        for node in self.nodes(block) {
            check_visible(&node.inputs, visible)
                .map_err(|e| e.within(node.op.name()).at(&node.location))?;
            node.regions.iter().try_for_each(|region| self.verify_block(region, visible))?;
            if !node.is_verbatim {
                let types = self.infer(&node.op, &node.inputs, &node.regions);
                let types = types.map_err(|error| error.at(&node.location))?;
                let fit = types.len() == node.outputs.len()
                    && types
                        .iter()
                        .zip(&node.outputs)
                        .all(|(ty, &output)| ty.fits(self.ty(output)));
                ensure!(fit, "the results of {} have the wrong types", node.op.name());
            }
            node.outputs.iter().for_each(|value| visible[value.index()] = true);
            own.extend(&node.outputs);
        }
        check_visible(&block.results, visible)?;
        own.iter().for_each(|value| visible[value.index()] = false);
        Ok(())
    }
}
