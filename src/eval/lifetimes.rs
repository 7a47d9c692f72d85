//! When each value can be freed.

use crate::graph::{Block, Graph, NodeId, Value, Values};

/// For each node, the values of its own block that it, or one of its regions, is the last to use.
pub(super) fn last_uses(graph: &Graph) -> Vec<Values> {
    let mut walk = Walk { graph, enclosing: Vec::new(), lives: vec![None; graph.value_count()] };
    walk.block(graph.body());
    let mut dying = vec![Values::new(); graph.node_count()];
    for life in walk.lives.into_iter().flatten() {
        if let Some(node) = life.last_user {
            dying[node.index()].push(life.value);
        }
    }
    dying
}

#[derive(Clone)]
struct Life {
    value: Value,
    depth: usize,
    /// `None` for a result of its block.
    last_user: Option<NodeId>,
}

struct Walk<'a> {
    graph: &'a Graph,
    /// The node that is being visited at each depth.
    enclosing: Vec<NodeId>,
    lives: Vec<Option<Life>>,
}

impl Walk<'_> {
    fn block(&mut self, block: &Block) {
        self.define(&block.params, None);
        for node in self.graph.nodes(block) {
            self.enclosing.push(node.id);
            self.mark(&node.inputs);
            node.regions.iter().for_each(|region| self.block(region));
            self.enclosing.pop();
            self.define(&node.outputs, Some(node.id));
        }
        self.mark(&block.results);
    }

    fn define(&mut self, values: &[Value], last_user: Option<NodeId>) {
        for &value in values {
            self.lives[value.index()] =
                Some(Life { value, depth: self.enclosing.len(), last_user });
        }
    }

    fn mark(&mut self, used: &[Value]) {
        for value in used {
            if let Some(life) = &mut self.lives[value.index()] {
                life.last_user = self.enclosing.get(life.depth).copied();
            }
        }
    }
}
