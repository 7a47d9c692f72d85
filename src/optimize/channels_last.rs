//! `--channels-last`: images enter and leave as NHWC, so that no transposes are left at the edges.

use itertools::Itertools;

use crate::error::{Error, Result};
use crate::graph::{Function, Program};
use crate::tensor::{Permutation, Type};

/// With no `names`, every input and output of rank 4 is taken for an image.
pub fn move_channels_last(program: &mut Program, names: &[String]) -> Result<()> {
    let known = |function: &Function| {
        function.inputs.iter().chain(&function.outputs).cloned().collect_vec()
    };
    let known = program.functions.iter().flat_map(known).unique().collect_vec();
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        return Err(Error::Usage(format!(
            "--channels-last: no input or output is called {name:?}; there are {known:?}"
        )));
    }
    for Function { inputs, outputs, graph, .. } in &mut program.functions {
        let order =
            |name: &String, ty: &Type| match (names.is_empty(), names.contains(name), ty.rank()) {
                (true, _, rank @ 4) | (_, true, rank @ 3..) => {
                    Ok(Permutation::moving(rank, 1, rank - 1))
                }
                (_, true, _) => {
                    Err(Error::Usage(format!("--channels-last: {name:?} is {ty}, not an image")))
                }
                (_, false, rank) => Ok(Permutation::identity(rank)),
            };
        graph.rebuild(|g, old| {
            let (mut params, mut arguments) = (Vec::new(), Vec::new());
            for (name, &param) in inputs.iter().zip(&old.body().params) {
                let order = order(name, old.ty(param))?;
                let image =
                    g.parameter(Type::new(old.dtype(param), order.apply(old.shape(param))))?;
                params.push(image);
                arguments.push(g.transpose(image, &order.inverse())?);
            }
            let results = g.inline_with(old, old.body(), &arguments, |_, _| Ok(None))?;
            let moved = |(name, result)| g.transpose(result, &order(name, g.ty(result))?);
            Ok((params, outputs.iter().zip(results).map(moved).collect::<Result<_>>()?))
        })?;
    }
    Ok(())
}
