//! Keeps LiteRT's memory planner from overwriting a tensor that is still to be read.
//!
//! The planner lets a reshape share its operand's memory, and some kernels write over an operand that
//! nothing else reads. It counts the readers of that operand and of the first tensor in the memory, but not
//! those of the tensors in between. Where one of those has other readers, the operand is copied first.

use crate::tensor::{self, Constant};
use crate::tflite::schema::CastOptions;
use crate::tflite::{Code, Operation, Operator, Subgraph, Tensor};

/// What is known of the memory that a tensor may be in.
#[derive(Clone, Copy, Default)]
struct Memory {
    /// Whether an earlier tensor may be there too.
    is_shared: bool,
    /// Whether the operator that wrote it stays off XNNPACK, which changes the order of the others.
    is_builtin: bool,
    /// The last operator that reads it by way of a tensor whose readers the planner does not count.
    read_until: Option<usize>,
}

fn is_view(operator: &Operator) -> bool {
    matches!(
        operator.operation.code,
        Code::Reshape | Code::Squeeze | Code::ExpandDims | Code::Bitcast
    )
}

/// How many leading operands the kernel can write over.
fn overwritable(operator: &Operator) -> usize {
    match operator.operation.code {
        Code::Add | Code::Sub | Code::Mul | Code::Div => 2,
        Code::DynamicUpdateSlice | Code::Softmax => 1,
        _ => 0,
    }
}

pub fn copy_before_overwriting(graph: &mut Subgraph) {
    let count = graph.tensors.len();
    let (mut readers, mut last_read) = (vec![0usize; count], vec![0; count]);
    for (index, operator) in graph.operators.iter().enumerate().rev() {
        let last =
            if is_view(operator) { last_read[operator.outputs[0]].max(index) } else { index };
        for &input in operator.inputs.iter().flatten() {
            readers[input] += 1;
            last_read[input] = last_read[input].max(last);
        }
    }
    // The planner gives these memory of their own.
    let mut is_interface = vec![false; count];
    graph.inputs.iter().chain(&graph.outputs).for_each(|&tensor| is_interface[tensor] = true);

    let mut memories = vec![Memory::default(); count];
    for (index, mut operator) in std::mem::take(&mut graph.operators).into_iter().enumerate() {
        if let (&[result], Some(&Some(first))) = (&operator.outputs[..], operator.inputs.first())
            && !is_interface[result]
        {
            let is_free =
                |graph: &Subgraph, x: usize| !is_interface[x] && graph.tensors[x].data.is_none();
            if is_view(&operator) && is_free(graph, first) {
                let memory = memories[first];
                let is_uncounted = memory.is_shared && readers[first] > 1;
                let read_until = memory.read_until.max(is_uncounted.then_some(last_read[first]));
                memories[result] = Memory { is_shared: true, read_until, ..memory };
            }
            for position in 0..overwritable(&operator) {
                let elements = |x: usize| {
                    graph.tensors[x].sizes().map(|sizes| sizes.iter().product::<usize>())
                };
                let may_fit =
                    |x: usize| elements(x).zip(elements(result)).is_none_or(|(a, b)| a == b);
                let operand = operator.inputs.get(position).copied().flatten();
                let Some(x) =
                    operand.filter(|&x| readers[x] == 1 && is_free(graph, x) && may_fit(x))
                else {
                    continue;
                };
                let is_builtin = graph.xnnpack_refusal(&operator).is_some();
                memories[result] = Memory { is_shared: true, is_builtin, read_until: None };
                if memories[x]
                    .read_until
                    .is_some_and(|last| last > index || is_builtin && memories[x].is_builtin)
                {
                    operator.inputs[position] = Some(copy(graph, x, &operator));
                }
            }
        }
        graph.operators.push(operator);
    }
}

/// A transpose that moves nothing needs no sizes, and stays on the delegates.
fn copy(graph: &mut Subgraph, x: usize, reader: &Operator) -> usize {
    let original = graph.tensors[x].clone();
    let (rank, element) = (original.shape.len(), original.element);
    let label = original.name.rsplit_once('#').map_or("copy", |parts| parts.0);
    let copy =
        graph.add_tensor(Tensor { name: format!("{label}#{}", graph.tensors.len()), ..original });
    let operator = if rank == 0 {
        let options = CastOptions { in_data_type: element, out_data_type: element };
        Operator::new(Operation::new(Code::Cast, options), &[x], &[copy])
    } else {
        let order = Constant::from(tensor::Tensor::new(&[rank], (0..rank as i32).collect()));
        let order =
            graph.add_tensor(Tensor::constant(format!("constant#{}", graph.tensors.len()), order));
        Operator::new(Code::Transpose, &[x, order], &[copy])
    };
    graph.operators.push(Operator { location: reader.location.clone(), ..operator });
    copy
}
