//! What the symbols stand for in one run.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::error::{Result, ensure, invalid};
use crate::op::Op;
use crate::tensor::{Dim, Symbol, Tensor, Type};

#[derive(Default)]
pub(super) struct Sizes(FxHashMap<Symbol, i64>);

impl Sizes {
    /// Solves for the symbols in the types of a graph's inputs, and checks the tensors against those.
    pub fn of_inputs(types: &[&Type], inputs: &[Tensor]) -> Result<Self> {
        ensure!(
            types.len() == inputs.len(),
            "{} inputs are given for {}",
            inputs.len(),
            types.len()
        );
        let mut sizes = Self::default();
        let pairs = || types.iter().zip(inputs);
        pairs().for_each(|(ty, input)| sizes.learn(&ty.shape, input.shape()));
        for (dim, &size) in pairs().flat_map(|(ty, input)| ty.shape.iter().zip(input.shape())) {
            sizes.solve(dim, size as i64);
        }
        for (index, (ty, input)) in pairs().enumerate() {
            let fits = sizes.ty(ty).fits(&input.ty());
            ensure!(fits, "input {index} is {}, where {} is needed", input.ty(), sizes.ty(ty));
        }
        Ok(sizes)
    }

    /// Binds each size in `shape` that is a lone symbol. In a loop, that happens anew on every turn.
    pub fn learn(&mut self, shape: &[Dim], sizes: &[usize]) {
        shape.iter().zip(sizes).for_each(|(dim, &size)| self.bind(dim, size as i64));
    }

    pub fn bind(&mut self, symbol: &Dim, value: i64) {
        self.0.extend(symbol.as_symbol().map(|symbol| (symbol, value)));
    }

    /// Binds the one unknown symbol of a size such as `2 * n + 1`.
    fn solve(&mut self, dim: &Dim, size: i64) {
        let dim = self.substituted(dim);
        let [symbol] = dim.symbols()[..] else { return };
        let at = |value: i64| dim.substitute(&|_| Some(value.into())).fixed().unwrap_or(0);
        self.0.extend((size - at(0)).checked_div(at(1) - at(0)).map(|value| (symbol, value)));
    }

    pub fn substituted(&self, dim: &Dim) -> Dim {
        match dim.fixed() {
            Some(_) => dim.clone(),
            None => dim.substitute(&|symbol| self.0.get(&symbol).map(|&value| value.into())),
        }
    }

    pub fn ty(&self, ty: &Type) -> Type {
        Type::new(ty.dtype, ty.shape.iter().map(|dim| self.substituted(dim)).collect_vec())
    }

    pub fn value(&self, dim: &Dim) -> Result<i64> {
        self.substituted(dim)
            .fixed()
            .ok_or_else(|| invalid!("nothing gives the size {dim} a value"))
    }

    /// The op with numbers for the sizes in its attributes.
    pub fn fix(&self, op: &Op) -> Result<Op> {
        let mut op = op.clone();
        for dim in op.dims_mut() {
            *dim = self.value(dim)?.into();
        }
        Ok(op)
    }
}
