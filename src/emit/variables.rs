//! State that lasts between calls, as LiteRT's resource variables.

use super::Emitter;
use super::scope::Scope;
use crate::error::{Result, invalid};
use crate::graph::{Graph, Node};
use crate::op::Op;
use crate::tflite::{Code, Operation, TensorType, schema};

impl Emitter<'_> {
    /// The subgraph that gives every variable its first value.
    pub fn initializer(&mut self) -> Result<Option<i32>> {
        if self.variables.is_empty() {
            return Ok(None);
        }
        let g = Graph::new();
        let mut scope = Scope::new(&g, self.options, "initialize variables");
        for (index, variable) in self.variables.iter().enumerate() {
            let inputs =
                [scope.handle(index, self)?, scope.tensor(g.constant(variable.initial.clone()))?];
            scope.push(Code::AssignVariable, &inputs, &[]);
        }
        Ok(Some(self.add(scope)?))
    }
}

impl Scope<'_> {
    /// The runtime runs the initializer once, whichever signature is called first.
    pub fn initialize_variables(&mut self, initializer: Option<i32>) {
        if let Some(init_subgraph_index) = initializer {
            self.push(
                Operation::new(Code::CallOnce, schema::CallOnceOptions { init_subgraph_index }),
                &[],
                &[],
            );
        }
    }

    pub fn access_variable(
        &mut self,
        node: &Node,
        variable: usize,
        emitter: &Emitter,
    ) -> Result<()> {
        let code = if matches!(node.op, Op::ReadVariable { .. }) {
            Code::ReadVariable
        } else {
            Code::AssignVariable
        };
        let inputs = [vec![self.handle(variable, emitter)?], self.tensors(&node.inputs)?].concat();
        let outputs = self.define(&node.outputs)?;
        self.push(code, &inputs, &outputs);
        Ok(())
    }

    fn handle(&mut self, variable: usize, emitter: &Emitter) -> Result<usize> {
        if let Some(&handle) = self.handles.get(&variable) {
            return Ok(handle);
        }
        let declared = emitter
            .variables
            .get(variable)
            .ok_or_else(|| invalid!("there is no variable {variable}"))?;
        // The name is a variable's identity, and a source may use one twice.
        let shared_name = Some(format!("{}#{variable}", declared.name));
        let options = schema::VarHandleOptions { container: Some(String::new()), shared_name };
        let handle = self.fresh_of(TensorType::Resource, Vec::new());
        self.push(Operation::new(Code::VarHandle, options), &[], &[handle]);
        self.handles.insert(variable, handle);
        Ok(handle)
    }
}
