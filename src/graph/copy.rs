//! Building a block's nodes again: to inline it, or to change values' types or layouts on the way.

use rustc_hash::FxHashMap;

use super::{Block, Graph, Node, Rewrite, Source, Value, Values};
use crate::error::{Result, ensure};
use crate::op::Op;
use crate::tensor::{Dim, Symbol, Type};

/// Gets an old node and what its inputs have become; gives what its outputs become, or `None` to have
/// it copied.
type Hook<'a> = dyn FnMut(&Node, &[Value]) -> Rewrite + 'a;

struct Copier<'a> {
    from: &'a Graph,
    to: &'a Graph,
    hook: &'a mut Hook<'a>,
    values: FxHashMap<Value, Value>,
    symbols: FxHashMap<Symbol, Dim>,
}

impl Graph {
    /// Builds `block` here, on `arguments`. Types are inferred anew, so a region on scalars can be run
    /// on whole tensors, and a symbol in a parameter's shape takes the argument's size.
    pub fn inline(&self, block: &Block, arguments: &[Value]) -> Result<Vec<Value>> {
        self.inline_with(self, block, arguments, |_, _| Ok(None))
    }

    /// Like `inline`, for a block of any graph, and with a say on each node, those of regions included.
    pub fn inline_with(
        &self,
        from: &Graph,
        block: &Block,
        arguments: &[Value],
        mut hook: impl FnMut(&Node, &[Value]) -> Rewrite,
    ) -> Result<Vec<Value>> {
        let (values, symbols) = Default::default();
        let location = self.location();
        let results =
            Copier { from, to: self, hook: &mut hook, values, symbols }.block(block, arguments);
        self.set_location(location);
        results
    }

    /// Replaces the graph by a new one. `build` gets the new graph and the old, and gives the new
    /// parameters and results, most often around a call of `inline_with`.
    pub fn rebuild(
        &mut self,
        build: impl FnOnce(&Graph, &Graph) -> Result<(Vec<Value>, Vec<Value>)>,
    ) -> Result<()> {
        let mut new = Graph { growth: self.growth.clone(), ..Graph::new() };
        let (params, results) = build(&new, self)?;
        new.finish(params, results);
        *self = new;
        Ok(())
    }

    /// Rebuilds the graph with the same parameters. `hook` gets the new graph and the old, and then is as
    /// for `inline_with`.
    pub fn rebuild_with(
        &mut self,
        mut hook: impl FnMut(&Graph, &Graph, &Node, &[Value]) -> Rewrite,
    ) -> Result<()> {
        self.rebuild(|g, old| {
            let params = old.body.params.iter().map(|&param| g.parameter(old.ty(param).clone()));
            let params = params.collect::<Result<Vec<_>>>()?;
            let results =
                g.inline_with(old, &old.body, &params, |node, inputs| hook(g, old, node, inputs))?;
            Ok((params, results))
        })
    }
}

impl Copier<'_> {
    fn block(&mut self, block: &Block, arguments: &[Value]) -> Result<Vec<Value>> {
        let (wanted, given) = (block.params.len(), arguments.len());
        ensure!(wanted == given, "a region takes {wanted} values, not {given}");
        self.record(&block.params, arguments);
        for node in self.from.nodes(block) {
            self.to.set_location(node.location.clone());
            let inputs = node.inputs.iter().map(|&v| self.value(v)).collect::<Result<Values>>()?;
            let outputs = match (self.hook)(node, &inputs).map_err(|e| e.at(&node.location))? {
                Some(outputs) => outputs,
                None => self.node(node, &inputs)?,
            };
            self.values.extend(node.outputs.iter().copied().zip(outputs.iter().copied()));
            if node.defines_sizes {
                self.record(&node.outputs, &outputs);
            }
        }
        block.results.iter().map(|&result| self.value(result)).collect()
    }

    fn node(&mut self, node: &Node, inputs: &[Value]) -> Result<Values> {
        if let (Op::Bind(dim), [value]) = (&node.op, inputs) {
            let bound = self.to.read_dims(*value, dim.bounds().0)?;
            self.symbols.extend(dim.as_symbol().zip(bound.into_iter().next()));
            return Ok(Values::new());
        }
        let mut op = node.op.clone();
        if !self.symbols.is_empty() {
            op.dims_mut().into_iter().for_each(|dim| *dim = self.dim(dim));
        }
        let mut regions = Vec::new();
        for region in &node.regions {
            let types = self.types(&region.params);
            regions.push(self.to.region(&types, |params| self.block(region, params))?);
        }
        match node.is_verbatim {
            true => Ok(self.to.push_typed(op, inputs, regions, self.types(&node.outputs))),
            false => self.to.push(op, inputs, regions),
        }
    }

    fn record(&mut self, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            self.values.insert(old, new);
            let (was, is) = (self.from.shape(old), self.to.shape(new));
            for (dim, size) in was.iter().zip(is).filter(|_| was.len() == is.len()) {
                if let Some(symbol) = dim.as_symbol().filter(|_| dim != size) {
                    self.symbols.entry(symbol).or_insert_with(|| size.clone());
                }
            }
        }
    }

    fn dim(&self, dim: &Dim) -> Dim {
        match dim.fixed() {
            None if !self.symbols.is_empty() => dim.substitute(&|s| self.symbols.get(&s).cloned()),
            _ => dim.clone(),
        }
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        let sized = |ty: &Type| Type::new(ty.dtype, ty.shape.iter().map(|dim| self.dim(dim)));
        values.iter().map(|&value| sized(self.from.ty(value))).collect()
    }

    fn value(&self, old: Value) -> Result<Value> {
        let old = self.from.resolve(old);
        let is_same_graph = std::ptr::eq(self.from, self.to);
        Ok(match (self.values.get(&old), self.from.source(old)) {
            (Some(&new), _) => new,
            (None, Source::Sizes(dims)) => {
                let dims = dims.iter().map(|dim| self.dim(dim)).collect();
                self.to.sizes_shaped(self.from.ty(old).clone(), dims)
            }
            _ if is_same_graph => old,
            (None, Source::Constant(constant)) => self.to.constant(constant.clone()),
            _ => return Err(crate::error::invalid!("a region uses a value from outside itself")),
        })
    }
}
