//! Graphs as text, for people and for snapshot tests.

use std::fmt;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Block, Graph, Program, Source, Value};
use crate::error::Printable;
use crate::op::Op;

struct Printer<'a> {
    graph: &'a Graph,
    numbers: FxHashMap<Value, usize>,
    text: String,
}

impl Printer<'_> {
    fn define(&mut self, values: &[Value]) -> String {
        let mut define = |&value: &Value| {
            let number = self.numbers.len();
            self.numbers.insert(value, number);
            format!("%{number}: {}", self.graph.ty(value))
        };
        values.iter().map(&mut define).join(", ")
    }

    fn mention(&self, values: &[Value]) -> String {
        let mention = |&value: &Value| match (self.graph.source(value), self.numbers.get(&value)) {
            (Source::Constant(constant), _) => format!("{constant:?}"),
            (Source::Sizes(dims), _) => {
                format!("{}{{{}}}", self.graph.ty(value), dims.iter().join(", "))
            }
            (_, Some(number)) => format!("%{number}"),
            (_, None) => "%undefined".to_owned(),
        };
        values.iter().map(mention).join(", ")
    }

    fn block(&mut self, block: &Block, indent: &str) {
        let params = self.define(&block.params);
        self.text += &format!("({params}) {{\n");
        for node in self.graph.nodes(block) {
            let (inputs, outputs) = (self.mention(&node.inputs), self.define(&node.outputs));
            self.text += &format!("{indent}  {outputs} = {} ({inputs})", spell(&node.op));
            for region in &node.regions {
                self.text += " ";
                self.block(region, &format!("{indent}  "));
            }
            self.text += "\n";
        }
        self.text += &format!("{indent}  return {}\n{indent}}}", self.mention(&block.results));
    }
}

/// The op with the attributes that its types do not show.
fn spell(op: &Op) -> String {
    match op {
        Op::Unary(unary) => format!("{unary:?}"),
        Op::Binary(_) | Op::Compare { total_order: false, .. } => op.name(),
        Op::Reshape(_) | Op::Broadcast(_) | Op::Convert(_) | Op::Bitcast(_) => op.name(),
        Op::Slice(spans) => {
            let spell = |span: &crate::op::Span| match span.stride {
                1 => span.start.to_string(),
                stride => format!("{} by {stride}", span.start),
            };
            format!("Slice from [{}]", spans.iter().map(spell).join(", "))
        }
        _ => format!("{op:?}"),
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer =
            Printer { graph: self, numbers: FxHashMap::default(), text: String::new() };
        printer.block(&self.body, "");
        // Symbols are numbered by first mention, as their own ids depend on the whole process.
        let mut symbols = FxHashMap::default();
        let mut parts = printer.text.split('?');
        f.write_str(parts.next().unwrap_or_default())?;
        for part in parts {
            let (id, rest) = part.split_at(part.bytes().take_while(u8::is_ascii_digit).count());
            let next = symbols.len();
            write!(f, "?{}{rest}", symbols.entry(id).or_insert(next))?;
        }
        Ok(())
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.functions.iter()).try_for_each(|it| writeln!(f, "{}{}", Printable(&it.key), it.graph))
    }
}
