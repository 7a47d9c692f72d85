//! Loops and branches.

use crate::error::Result;
use crate::graph::{Graph, Value, Values};
use crate::op::Op;
use crate::tensor::{DType, Dim, Type};

impl Graph {
    /// A loop whose state keeps its shapes. For one that does not, build the regions and `push` it.
    pub fn while_loop(
        &self,
        initial: &[Value],
        condition: impl FnOnce(&[Value]) -> Result<Value>,
        body: impl FnOnce(&[Value]) -> Result<Vec<Value>>,
    ) -> Result<Values> {
        let types: Vec<Type> = initial.iter().map(|&value| self.ty(value).clone()).collect();
        let condition = self.region(&types, |state| Ok(vec![condition(state)?]))?;
        self.push(Op::While, initial, vec![condition, self.region(&types, body)?])
    }

    /// Runs `body` on the state for each `I32` index below `count`.
    pub fn for_loop(
        &self,
        count: &Dim,
        initial: &[Value],
        body: impl FnOnce(Value, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Values> {
        let results = self.while_loop(
            &[&[self.int_scalar(DType::I32, 0)], initial].concat(),
            |state| self.lt(state[0], self.size(DType::I32, count)),
            |state| Ok([vec![self.add(state[0], 1)?], body(state[0], &state[1..])?].concat()),
        )?;
        Ok(results[1..].into())
    }

    pub fn if_else(
        &self,
        condition: Value,
        if_true: impl FnOnce() -> Result<Vec<Value>>,
        if_false: impl FnOnce() -> Result<Vec<Value>>,
    ) -> Result<Values> {
        let branches = vec![self.region(&[], |_| if_true())?, self.region(&[], |_| if_false())?];
        self.push(Op::If, &[condition], branches)
    }
}
