//! `--key` and `--add`: several sources as the signatures of one model.

use std::path::Path;

use crate::error::{Error, Result};
use crate::graph::{Function, Program};
use crate::op::Op;
use crate::options::Options;

/// `read` reads one source.
pub fn merge(
    mut program: Program,
    options: &Options,
    read: impl Fn(&Path) -> Result<Program>,
) -> Result<Program> {
    if let Some(key) = &options.key {
        program.functions = vec![main_function(std::mem::take(&mut program.functions), key)?];
    }
    for added in &options.added {
        if program.functions.iter().any(|function| function.key == added.key) {
            return Err(Error::Usage(format!(
                "--add: there already is a signature {:?}",
                added.key
            )));
        }
        let other = read(&added.path)?;
        let mut function = main_function(other.functions, &added.key)?;
        if !other.variables.is_empty() {
            shift_variables(&mut function, program.variables.len())?;
        }
        for mut variable in other.variables {
            variable.name = format!("{}/{}", added.key, variable.name);
            program.variables.push(variable);
        }
        program.functions.push(function);
        program.notes.extend(other.notes);
        program.files.extend(other.files);
    }
    Ok(program)
}

/// A source's only or default signature, under a new key.
fn main_function(functions: Vec<Function>, key: &str) -> Result<Function> {
    let is_only = functions.len() == 1;
    let main =
        functions.into_iter().find(|function| is_only || function.key == Function::DEFAULT_KEY);
    let ambiguous = || {
        Error::Usage(format!("the source for {key:?} has several signatures and no default one"))
    };
    Ok(Function { key: key.to_owned(), ..main.ok_or_else(ambiguous)? })
}

fn shift_variables(function: &mut Function, by: usize) -> Result<()> {
    function.graph.rebuild_with(|g, _, node, inputs| {
        let mut op = node.op.clone();
        let (Op::ReadVariable { variable, .. } | Op::AssignVariable { variable }) = &mut op else {
            return Ok(None);
        };
        *variable += by;
        g.push(op, inputs, Vec::new()).map(Some)
    })
}
