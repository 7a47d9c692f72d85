//! Minimum cuts, by Dinic's algorithm.

/// A cut that is not the least costs only speed, so a network that takes more phases gets such a cut.
const MOST_PHASES: usize = 256;

pub const SOURCE: usize = 0;
pub const SINK: usize = 1;
pub const UNCUTTABLE: u64 = u64::MAX / 4;

pub struct Network {
    /// For each vertex, its edges.
    adjacent: Vec<Vec<usize>>,
    /// Head and spare capacity. Edge `e ^ 1` is the reverse of `e`.
    edges: Vec<(usize, u64)>,
}

impl Network {
    pub fn new() -> Self {
        Self { adjacent: vec![Vec::new(); 2], edges: Vec::new() }
    }

    pub fn add_vertex(&mut self) -> usize {
        self.adjacent.push(Vec::new());
        self.adjacent.len() - 1
    }

    pub fn add_edge(&mut self, from: usize, to: usize, capacity: u64) {
        for (tail, head, capacity) in [(from, to, capacity), (to, from, 0)] {
            self.adjacent[tail].push(self.edges.len());
            self.edges.push((head, capacity));
        }
    }

    /// Makes it cost `cost`, once, for `vertices` not to be all on one side.
    pub fn tie(&mut self, vertices: &[usize], cost: u64) {
        let (entry, exit) = (self.add_vertex(), self.add_vertex());
        self.add_edge(entry, exit, cost);
        for &vertex in vertices {
            self.add_edge(vertex, entry, UNCUTTABLE);
            self.add_edge(exit, vertex, UNCUTTABLE);
        }
    }

    /// For each vertex, whether it is on the source's side of the least cut that has the fewest there.
    pub fn source_side(mut self) -> Vec<bool> {
        let mut levels = self.levels();
        for _ in 0..MOST_PHASES {
            if levels[SINK].is_none() {
                break;
            }
            self.saturate(&levels);
            levels = self.levels();
        }
        levels.iter().map(Option::is_some).collect()
    }

    fn levels(&self) -> Vec<Option<usize>> {
        let mut levels = vec![None; self.adjacent.len()];
        levels[SOURCE] = Some(0);
        let mut queue = std::collections::VecDeque::from([(SOURCE, 0)]);
        while let Some((vertex, level)) = queue.pop_front() {
            for &(head, spare) in self.adjacent[vertex].iter().map(|&edge| &self.edges[edge]) {
                if spare > 0 && levels[head].is_none() {
                    levels[head] = Some(level + 1);
                    queue.extend((head != SINK).then_some((head, level + 1)));
                }
            }
        }
        levels
    }

    /// Sends flow along paths of rising level until none is left. The sink is entered from any level,
    /// so that the many separate parts of a model are all served in the same phases.
    fn saturate(&mut self, levels: &[Option<usize>]) {
        let mut tried = vec![0; self.adjacent.len()];
        let mut path: Vec<usize> = Vec::new();
        loop {
            let vertex = path.last().map_or(SOURCE, |&edge| self.edges[edge].0);
            if vertex == SINK {
                let flow = path.iter().map(|&edge| self.edges[edge].1).min().unwrap_or(0);
                for &edge in &path {
                    self.edges[edge].1 -= flow;
                    self.edges[edge ^ 1].1 += flow;
                }
                path.truncate(path.iter().take_while(|&&edge| self.edges[edge].1 > 0).count());
            } else if let Some(&edge) = self.adjacent[vertex].get(tried[vertex]) {
                let (head, spare) = self.edges[edge];
                if spare > 0
                    && (head == SINK || levels[head] == levels[vertex].map(|level| level + 1))
                {
                    path.push(edge);
                } else {
                    tried[vertex] += 1;
                }
            } else {
                let Some(edge) = path.pop() else { return };
                tried[self.edges[edge ^ 1].0] += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_split_of_a_random_network_is_cheaper() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let mut network = Network::new();
            (0..6).for_each(|_| _ = network.add_vertex());
            let tie = |_| ([(); 3].map(|()| random.usize(..8)), random.u64(1..20));
            let ties: Vec<([usize; 3], u64)> = (0..7).map(tie).collect();
            ties.iter().for_each(|(vertices, cost)| network.tie(vertices, *cost));
            let cost = |side: &dyn Fn(usize) -> bool| -> u64 {
                let is_cut =
                    |vertices: &[usize; 3]| vertices.iter().any(|&v| side(v) != side(vertices[0]));
                ties.iter().filter(|tie| is_cut(&tie.0)).map(|tie| tie.1).sum()
            };
            let least = (0..64).map(|bits: usize| cost(&|v| (bits << 2 | 1) >> v & 1 == 1)).min();
            let found = network.source_side();
            assert_eq!(Some(cost(&|v| found[v])), least);
        }
    }
}
