//! Builds a graph from a list of seeded steps, each of which makes one more float value.

use fastrand::Rng;
use hlo2tflite::eval::random_tensor;
use hlo2tflite::graph::{Graph, Value};
use hlo2tflite::tensor::{DType, Dim, Tensor, Type};
use hlo2tflite::{Error, Result};
use itertools::Itertools;

use super::{idioms, layers, primitives};

pub type Step = fn(&mut Draw, Value) -> Result<Value>;

/// The most elements of a value when its dynamic sizes are least.
const MOST_ELEMENTS: i64 = 3000;

/// What shrinking has done to a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Kept,
    /// It is not an output, unless it is the last step.
    Hidden,
    /// It gives its operand.
    Skipped,
    /// An input stands for its result.
    Input,
}

#[derive(Clone)]
pub struct Recipe {
    seed: u64,
    pub fates: Vec<Fate>,
}

impl Recipe {
    pub fn new(seed: u64) -> Self {
        Self { seed, fates: vec![Fate::Kept; Rng::with_seed(!seed).usize(2..14)] }
    }

    pub fn build(&self) -> Graph {
        let (mut graph, mut rng) = (Graph::new(), Rng::with_seed(self.seed));
        let (channels_first, params, pool) = (rng.bool(), Vec::new(), Vec::new());
        let mut draw = Draw { g: &graph, rng: rng.fork(), channels_first, params, pool, depth: 0 };
        let first = draw.first_input();
        draw.pool.push(first);
        let mut results = Vec::new();
        for &fate in &self.fates {
            draw.rng = rng.fork();
            let (is_output, back) =
                (draw.one_in(7), if draw.one_in(5) { draw.rng.usize(..4) } else { 0 });
            let x = draw.pool[draw.pool.len().saturating_sub(back + 1)];
            let mut y = if fate == Fate::Skipped { x } else { draw.step(x) };
            let is_plain = |size: &Dim| size.fixed().is_some() || size.as_symbol().is_some();
            if fate == Fate::Input && graph.shape(y).iter().all(is_plain) {
                y = draw.input(DType::F32, graph.shape(y));
            }
            results.extend(
                (fate == Fate::Kept && (is_output || back > 0))
                    .then(|| if is_output { y } else { draw.pool[draw.pool.len() - 1] }),
            );
            draw.pool.push(y);
        }
        results.extend(draw.pool.last());
        let params = draw.params;
        graph.finish(params, results);
        graph
    }
}

/// The state of one graph's random choices.
pub struct Draw<'g> {
    pub g: &'g Graph,
    pub rng: Rng,
    /// Most layers of one graph agree on a layout, as in real models.
    channels_first: bool,
    params: Vec<Value>,
    /// The values that later steps may share.
    pool: Vec<Value>,
    depth: usize,
}

impl Draw<'_> {
    fn first_input(&mut self) -> Value {
        let rank = self.pick(&[1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 4, 5]);
        // Equal sizes let a rule confuse two axes without breaking a shape.
        let common = self.one_in(4).then(|| self.rng.usize(2..5));
        let most = if rank < 5 { 8 } else { 4 };
        let mut shape = (0..rank)
            .map(|axis| {
                Dim::from(
                    common.unwrap_or_else(|| self.rng.usize(1..=if axis == 0 { 3 } else { most })),
                )
            })
            .collect_vec();
        if self.one_in(4) {
            shape[0] = Dim::at_least(1);
        }
        while rank > 2 && self.one_in(7) {
            shape[self.rng.usize(1..rank - 1) + usize::from(self.channels_first)] =
                Dim::at_least(4);
        }
        self.input(DType::F32, &shape)
    }

    /// Applies a random step that suits `x`.
    pub fn step(&mut self, x: Value) -> Value {
        let steps = [primitives::STEPS, layers::STEPS, idioms::STEPS].concat();
        let steps = steps
            .iter()
            .flat_map(|&(weight, step)| std::iter::repeat_n(step, weight))
            .collect_vec();
        let g = self.g;
        let is_modest = |&y: &Value| {
            let least = g.shape(y).iter().map(|size| size.bounds().0).collect_vec();
            g.rank(y) <= 6
                && least.iter().all(|&size| size > 0)
                && least.iter().product::<i64>() <= MOST_ELEMENTS
        };
        (0..8).find_map(|_| self.pick(&steps)(self, x).ok().filter(is_modest)).unwrap_or(x)
    }

    /// A few steps inside a region, with a result of the shape of `x`.
    pub fn nested(&mut self, x: Value) -> Result<Value> {
        require(self.depth < 2)?;
        let outer = self.pool.len();
        self.depth += 1;
        let mut y = x;
        for _ in 0..self.rng.usize(1..4) {
            y = self.step(y);
            self.pool.push(y);
        }
        self.depth -= 1;
        self.pool.truncate(outer);
        let g = self.g;
        match g.shape(y) == g.shape(x) {
            true => Ok(y),
            false => g.add(
                x,
                g.reduce_away(hlo2tflite::op::Reduction::Mean, y, &(0..g.rank(y)).collect_vec())?,
            ),
        }
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Mostly `right`; sometimes `wrong`, which makes a look-alike of an idiom.
    pub fn mostly<T>(&mut self, right: T, wrong: T) -> T {
        if self.one_in(8) { wrong } else { right }
    }

    pub fn axis(&mut self, x: Value) -> Result<usize> {
        require(self.g.rank(x) > 0)?;
        Ok(self.rng.usize(..self.g.rank(x)))
    }

    /// One axis or more.
    pub fn axes(&mut self, x: Value) -> Result<Vec<usize>> {
        let first = self.axis(x)?;
        Ok((0..self.g.rank(x)).filter(|&axis| axis == first || self.one_in(4)).collect())
    }

    pub fn order(&mut self, rank: usize) -> Vec<usize> {
        let mut order = (0..rank).collect_vec();
        self.rng.shuffle(&mut order);
        order
    }

    /// The channel axis of an image of this rank.
    pub fn channel_axis(&mut self, rank: usize) -> usize {
        if self.mostly(self.channels_first, !self.channels_first) { 1 } else { rank - 1 }
    }

    pub fn input(&mut self, dtype: DType, shape: &[Dim]) -> Value {
        *self.params.push_mut(self.g.parameter(Type::new(dtype, shape)).unwrap())
    }

    /// Normal numbers of this deviation.
    pub fn weights(&mut self, shape: &[usize], deviation: f64) -> Value {
        let normal = random_tensor(&mut self.rng, DType::F64, shape).to_f64s();
        self.g.constant(Tensor::from_f64s(
            DType::F32,
            shape,
            normal.iter().map(|number| number * deviation),
        ))
    }

    pub fn number(&mut self) -> f64 {
        self.pick(&[0.0, 1.0, -1.0, 0.5, 2.0, -2.0, 3.0, 6.0, 0.1, -0.3, 1.7])
    }

    /// A constant that broadcasts to `shape`: one number, or numbers along one axis or several, which
    /// may be stored with repeats.
    pub fn constant(&mut self, shape: &[Dim]) -> Result<Value> {
        if shape.len() < 2 && self.rng.bool() || shape.is_empty() || self.one_in(4) {
            return Ok(self.g.scalar(DType::F32, self.number()));
        }
        let along = match self.rng.usize(..4) {
            0 => (0..shape.len()).filter(|_| self.rng.bool()).collect(),
            1 => vec![self.rng.usize(..shape.len())],
            _ => vec![self.channel_axis(shape.len())],
        };
        let size = |axis: usize| shape[axis].size().filter(|_| along.contains(&axis)).unwrap_or(1);
        let numbers = self.weights(&(0..shape.len()).map(size).collect_vec(), 1.0);
        Ok(match self.rng.usize(..8) {
            0 => self.g.broadcast_to(numbers, shape)?,
            1 => self
                .g
                .known(self.g.broadcast_to(numbers, shape)?)
                .map_or(numbers, |all| self.g.constant(all)),
            _ => numbers,
        })
    }

    /// Something to combine with `x` that broadcasts to its shape.
    pub fn partner(&mut self, x: Value) -> Result<Value> {
        if self.one_in(3) { self.constant(self.g.shape(x)) } else { self.varying(self.g.shape(x)) }
    }

    /// An earlier value or a new input that broadcasts to `shape`.
    pub fn varying(&mut self, shape: &[Dim]) -> Result<Value> {
        let g = self.g;
        let fits = |&x: &Value| {
            g.rank(x) == shape.len()
                && g.shape(x).iter().zip(shape).all(|(from, to)| from == to || *from == 1)
        };
        let earlier = self.pool.iter().copied().filter(fits).collect_vec();
        if earlier.len() > 1 && !self.one_in(4) {
            return Ok(self.pick(&earlier));
        }
        let is_plain = |size: &Dim| size.fixed().is_some() || size.as_symbol().is_some();
        let sizes = shape
            .iter()
            .map(|size| if is_plain(size) && !self.one_in(5) { size.clone() } else { Dim::ONE })
            .collect_vec();
        Ok(self.input(DType::F32, &sizes))
    }

    /// Like `varying`, of exactly this shape.
    pub fn full(&mut self, shape: &[Dim]) -> Result<Value> {
        self.g.broadcast_to(self.varying(shape)?, shape)
    }

    /// Lets later steps use a value from the middle of this one, which a rule may then not drop.
    pub fn share(&mut self, x: Value) -> Value {
        if self.one_in(6) {
            self.pool.push(x);
        }
        x
    }
}

/// An error makes the generator try another step.
pub fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::invalid("the step does not suit its operand")) }
}

pub fn fixed(size: &Dim) -> Result<usize> {
    require(size.size().is_some()).map(|()| size.size().unwrap_or(0))
}
