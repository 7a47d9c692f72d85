//! What the options say about 64-bit types, for every format.

use crate::error::{Result, unsupported};
use crate::graph::{Graph, Program, Value};
use crate::options::Options;
use crate::tensor::DType;

/// Narrows inputs and outputs if asked to, and refuses `F64` unless it may be computed in `F32`.
pub fn apply(program: &mut Program, options: &Options) -> Result<()> {
    program.each_graph(|graph| {
        if !options.allow_f64_as_f32 {
            refuse_f64(graph)?;
        }
        if options.narrow_io { narrow_io(graph) } else { Ok(()) }
    })
}

fn refuse_f64(g: &Graph) -> Result<()> {
    let is_f64 = |value: &&Value| g.dtype(**value) == DType::F64;
    let refusal = |value: &Value| {
        unsupported!("LiteRT does not compute in float64, and the program has {}", g.ty(*value))
            .advise("pass --allow-f64-as-f32 to compute in float32, or export the model in float32")
    };
    for node in g.nested_nodes(g.body()) {
        if let Some(value) = node.inputs.iter().chain(&node.outputs).find(is_f64) {
            return Err(refusal(value).at(&node.location));
        }
    }
    g.body().params.iter().chain(&g.body().results).find(is_f64).map(refusal).map_or(Ok(()), Err)
}

fn narrow_io(graph: &mut Graph) -> Result<()> {
    let narrow = |dtype| match dtype {
        DType::I64 => DType::I32,
        DType::U64 => DType::U32,
        DType::F64 => DType::F32,
        other => other,
    };
    graph.rebuild(|new, old| {
        let (mut params, mut arguments) = (Vec::new(), Vec::new());
        for ty in old.body().params.iter().map(|&param| old.ty(param)) {
            let param = new.parameter(ty.with_dtype(narrow(ty.dtype)))?;
            params.push(param);
            arguments.push(new.convert(param, ty.dtype)?);
        }
        let results = new.inline_with(old, old.body(), &arguments, |_, _| Ok(None))?;
        let narrowed = results.into_iter().map(|x| new.convert(x, narrow(new.dtype(x))));
        Ok((params, narrowed.collect::<Result<_>>()?))
    })
}
