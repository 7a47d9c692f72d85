//! Batch normalisation.

use super::site::Site;
use super::table::Import::{Many, One};
use super::table::Table;
use crate::error::Result;
use crate::graph::{Graph, Value};
use crate::op::Reduction;
use crate::tensor::Dim;

pub(super) const OPS: Table = &[
    ("batch_norm_grad", Many(gradient)),
    ("batch_norm_inference", One(inference)),
    ("batch_norm_training", Many(training)),
];

/// Moves between a tensor and vectors with an entry for each of its features.
struct Features<'a> {
    g: &'a Graph,
    axis: usize,
    rank: usize,
    epsilon: f64,
}

impl<'a> Features<'a> {
    fn of(site: &Site<'a>, x: Value) -> Result<Self> {
        let (axis, epsilon) =
            (site.attributes.index("feature_index")?, site.attributes.float("epsilon")?);
        site.g.dim(x, axis)?;
        Ok(Self { g: site.g, axis, rank: site.g.rank(x), epsilon })
    }

    fn spread(&self, vector: Value) -> Result<Value> {
        self.g.place_axes(vector, &[self.axis], self.rank)
    }

    /// The other axes stay, with size 1.
    fn reduce(&self, reduction: Reduction, x: Value) -> Result<Value> {
        self.g.reduce(reduction, x, &(0..self.rank).filter(|&a| a != self.axis).collect::<Vec<_>>())
    }

    fn vector(&self, spread: Value) -> Result<Value> {
        self.g.reshape(spread, [self.g.shape(spread).iter().product::<Dim>()])
    }

    fn inverse_deviation(&self, variance: Value) -> Result<Value> {
        self.g.rsqrt(self.g.add(variance, self.epsilon)?)
    }

    fn normalized(
        &self,
        centred: Value,
        variance: Value,
        scale: Value,
        offset: Value,
    ) -> Result<Value> {
        let gain = self.g.mul(self.inverse_deviation(variance)?, self.spread(scale)?)?;
        self.g.add(self.g.mul(centred, gain)?, self.spread(offset)?)
    }
}

fn inference(site: &Site) -> Result<Value> {
    let [x, scale, offset, mean, variance] = site.inputs()?;
    let f = Features::of(site, x)?;
    f.normalized(site.g.sub(x, f.spread(mean)?)?, f.spread(variance)?, scale, offset)
}

fn training(site: &Site) -> Result<Vec<Value>> {
    let (g, [x, scale, offset]) = (site.g, site.inputs()?);
    let f = Features::of(site, x)?;
    let mean = f.reduce(Reduction::Mean, x)?;
    let centred = g.sub(x, mean)?;
    let variance = f.reduce(Reduction::Mean, g.mul(centred, centred)?)?;
    Ok(vec![f.normalized(centred, variance, scale, offset)?, f.vector(mean)?, f.vector(variance)?])
}

fn gradient(site: &Site) -> Result<Vec<Value>> {
    let (g, [x, scale, mean, variance, incoming]) = (site.g, site.inputs()?);
    let f = Features::of(site, x)?;
    let inverse = f.inverse_deviation(f.spread(variance)?)?;
    let unit = g.mul(g.sub(x, f.spread(mean)?)?, inverse)?;
    let weighted = g.mul(incoming, unit)?;
    let drift = g.mul(unit, f.reduce(Reduction::Mean, weighted)?)?;
    let rest = g.sub(g.sub(incoming, f.reduce(Reduction::Mean, incoming)?)?, drift)?;
    let sum = |x| f.vector(f.reduce(Reduction::Sum, x)?);
    Ok(vec![g.mul(rest, g.mul(f.spread(scale)?, inverse)?)?, sum(weighted)?, sum(incoming)?])
}
