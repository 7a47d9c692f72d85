//! The ops whose regions combine scalars.
//!
//! Each does its steps in the plain order, for all independent cells at once: a region is applied to
//! vectors, a lane per cell.

use itertools::Itertools;

use super::Call;
use crate::compute::{self, Slide, positions, scatter_targets, take};
use crate::error::{Result, invalid};
use crate::graph::{Block, Value};
use crate::op::{Op, RegionType, WindowAxis};
use crate::tensor::{Permutation, Tensor};

impl Call<'_, '_> {
    /// `op` has fixed sizes.
    pub(super) fn combining(
        &mut self,
        op: &Op,
        operands: &[Tensor],
        regions: &[Block],
    ) -> Result<Vec<Tensor>> {
        let types = |values: &[Value]| values.iter().map(|&value| self.graph.ty(value)).collect();
        let signature =
            |b: &Block| RegionType { params: types(&b.params), results: types(&b.results) };
        let actual = operands.iter().map(Tensor::ty).collect_vec();
        let results =
            op.infer(&actual.iter().collect_vec(), &regions.iter().map(signature).collect_vec())?;
        let shape = results.first().and_then(|ty| ty.sizes()).unwrap_or_default();
        if shape.contains(&0) {
            return Ok(results.iter().map(|ty| Tensor::from_i64s(ty.dtype, &shape, [])).collect());
        }
        let observer = self.observer.take();
        let vectors = self.vectors(op, operands, regions, &shape);
        self.observer = observer;
        Ok(vectors?.iter().map(|vector| vector.reshaped(&shape)).collect())
    }

    fn vectors(
        &mut self,
        op: &Op,
        operands: &[Tensor],
        regions: &[Block],
        shape: &[usize],
    ) -> Result<Vec<Tensor>> {
        let (inputs, rest) = operands.split_at(operands.len() / 2);
        match (op, operands, regions) {
            (Op::ReduceWith { axes }, [first, ..], [body]) => {
                let kept = (0..first.shape().len()).filter(|axis| !axes.contains(axis));
                let order =
                    Permutation::new(axes.iter().copied().sorted().chain(kept).collect_vec())?;
                let (lanes, inputs) =
                    (count(shape), inputs.iter().map(|x| x.transposed(&order)).collect_vec());
                let steps = (0..first.len() / lanes)
                    .map(|step| (step * lanes..(step + 1) * lanes).collect());
                self.fold(body, &inputs, rest, lanes, steps)
            }
            (Op::ReduceWindow(window), [first, ..], [body]) => {
                // One more cell, which holds the initial value, stands for padding.
                let extend =
                    |(x, init)| compute::run_one(&Op::Concat { axis: 0 }, &[flat(x), flat(init)]);
                let extended: Vec<Tensor> = inputs.iter().zip(rest).map(extend).try_collect()?;
                let steps = taps(window, first.shape(), shape)
                    .map(|cells| cells.iter().map(|cell| cell.unwrap_or(first.len())).collect());
                self.fold(body, &extended, rest, count(shape), steps)
            }
            (Op::SelectAndScatter(window), [x, source, init], [select, scatter]) => {
                let chosen = self.select(select, x, window, source.shape())?;
                let pairs =
                    chosen.into_iter().enumerate().filter_map(|(from, to)| Some((from, to?)));
                self.scatter(
                    scatter,
                    &[repeated(init, x.len())],
                    std::slice::from_ref(source),
                    &pairs.collect_vec(),
                )
            }
            (Op::Scatter(scatter), _, [body]) => {
                let pairs = scatter_targets(&scatter.axes, shape, &rest[0], rest[1].shape())?;
                self.scatter(body, inputs, &rest[1..], &pairs)
            }
            (&Op::Sort { axis }, _, [comparator]) => {
                let order = Permutation::moving(shape.len(), axis, shape.len() - 1);
                let rows = operands.iter().map(|x| x.transposed(&order)).collect_vec();
                let cells = self.sorted_cells(comparator, &rows, shape[axis])?;
                let sorted =
                    |x: &Tensor| pick(x, &cells).reshaped(x.shape()).transposed(&order.inverse());
                Ok(rows.iter().map(sorted).collect())
            }
            _ => Err(invalid!("{} takes no such regions", op.name())),
        }
    }

    /// Runs a region on each lane of `vectors`, which have one length.
    fn apply(&mut self, region: &Block, vectors: &[Tensor]) -> Result<Vec<Tensor>> {
        let lanes = vectors[0].len();
        let on_scalars = |values: &[Value]| values.iter().all(|&value| self.graph.rank(value) == 0);
        if lanes == 0 {
            return Ok(region
                .results
                .iter()
                .map(|&x| Tensor::from_i64s(self.graph.dtype(x), &[0], []))
                .collect());
        }
        if self
            .graph
            .nodes(region)
            .all(|node| node.op.is_elementwise() && on_scalars(&node.outputs))
        {
            let results = self.block(region, vectors)?;
            return Ok(results
                .into_iter()
                .map(|x| if x.shape() == [lanes] { x } else { repeated(&x, lanes) })
                .collect());
        }
        let mut columns = vec![Vec::new(); region.results.len()];
        for lane in 0..lanes {
            let scalars = vectors.iter().map(|x| pick(x, &[lane]).reshaped(&[])).collect_vec();
            columns
                .iter_mut()
                .zip(self.block(region, &scalars)?)
                .for_each(|(column, x)| column.push(flat(&x)));
        }
        columns.iter().map(|column| compute::run_one(&Op::Concat { axis: 0 }, column)).collect()
    }

    /// Whether the region holds for each pair of cells; its parameters are a pair for each input.
    fn test(
        &mut self,
        region: &Block,
        inputs: &[Tensor],
        first: &[usize],
        second: &[usize],
    ) -> Result<Vec<bool>> {
        let pairs = inputs.iter().flat_map(|x| [pick(x, first), pick(x, second)]).collect_vec();
        Ok(self.apply(region, &pairs)?[0].bytes().iter().map(|&bit| bit != 0).collect())
    }

    /// Each step names a cell of the inputs for each lane.
    fn fold(
        &mut self,
        body: &Block,
        inputs: &[Tensor],
        initial: &[Tensor],
        lanes: usize,
        mut steps: impl Iterator<Item = Vec<usize>>,
    ) -> Result<Vec<Tensor>> {
        let initial = initial.iter().map(|x| repeated(x, lanes)).collect();
        steps.try_fold(initial, |mut arguments: Vec<Tensor>, cells| {
            arguments.extend(inputs.iter().map(|x| pick(x, &cells)));
            self.apply(body, &arguments)
        })
    }

    /// The cell of `x` that each window settles on, if it holds any.
    fn select(
        &mut self,
        keeps: &Block,
        x: &Tensor,
        window: &[WindowAxis],
        places: &[usize],
    ) -> Result<Vec<Option<usize>>> {
        let mut chosen = vec![None; count(places)];
        for cells in taps(window, x.shape(), places) {
            let contest = |(lane, (held, cell)): (usize, (&mut Option<usize>, Option<usize>))| {
                let cell = cell?;
                Some((lane, *held.get_or_insert(cell), cell))
            };
            let (lanes, held, rivals): (Vec<_>, Vec<_>, Vec<_>) =
                chosen.iter_mut().zip(cells).enumerate().filter_map(contest).multiunzip();
            let kept = self.test(keeps, std::slice::from_ref(x), &held, &rivals)?;
            for (lane, rival, kept) in itertools::izip!(lanes, rivals, kept) {
                chosen[lane] = chosen[lane].filter(|_| kept).or(Some(rival));
            }
        }
        Ok(chosen)
    }

    /// Combines cells of `updates` into cells of `inputs`, in the order of `pairs`.
    fn scatter(
        &mut self,
        body: &Block,
        inputs: &[Tensor],
        updates: &[Tensor],
        pairs: &[(usize, usize)],
    ) -> Result<Vec<Tensor>> {
        // Round n has the nth update of each cell.
        let (mut hits, mut rounds) =
            (vec![0; inputs[0].len()], Vec::<(Vec<usize>, Vec<usize>)>::new());
        for &(from, to) in pairs {
            rounds.resize_with(rounds.len().max(hits[to] + 1), Default::default);
            rounds[hits[to]].extend([(from, to)]);
            hits[to] += 1;
        }
        let mut results = inputs.iter().map(|x| (x.dtype(), x.bytes().to_vec())).collect_vec();
        for (from, to) in rounds {
            let old = results.iter().map(|(dtype, bytes)| {
                let cells =
                    to.iter().flat_map(|cell| &bytes[cell * dtype.size()..][..dtype.size()]);
                Tensor::from_storage(*dtype, &[to.len()], cells.copied().collect())
            });
            let arguments = old.chain(updates.iter().map(|x| pick(x, &from))).collect_vec();
            for ((dtype, bytes), new) in results.iter_mut().zip(self.apply(body, &arguments)?) {
                for (cell, value) in to.iter().zip(new.bytes().chunks(dtype.size())) {
                    bytes[cell * value.len()..][..value.len()].copy_from_slice(value);
                }
            }
        }
        Ok(results
            .into_iter()
            .map(|(dtype, bytes)| Tensor::from_storage(dtype, &[hits.len()], bytes))
            .collect())
    }

    /// A merge sort of each row of this length, with all merges of one width going in step.
    fn sorted_cells(
        &mut self,
        comes_before: &Block,
        rows: &[Tensor],
        length: usize,
    ) -> Result<Vec<usize>> {
        let mut cells = (0..rows[0].len()).collect_vec();
        for width in (0..).map(|level| 1 << level).take_while(|&width| width < length) {
            let runs = cells.chunks(length).flat_map(|row| row.chunks(2 * width));
            let mut merges =
                runs.map(|run| (run.split_at(width.min(run.len())), Vec::new())).collect_vec();
            loop {
                let open = merges
                    .iter_mut()
                    .filter(|((left, right), _)| !left.is_empty() && !right.is_empty());
                let open = open.collect_vec();
                if open.is_empty() {
                    break;
                }
                let (left, right): (Vec<_>, Vec<_>) =
                    open.iter().map(|((left, right), _)| (left[0], right[0])).unzip();
                for (((left, right), done), overtakes) in
                    open.into_iter().zip(self.test(comes_before, rows, &right, &left)?)
                {
                    done.extend(if overtakes { right } else { left }.split_off_first().copied());
                }
            }
            cells = merges
                .into_iter()
                .flat_map(|((left, right), done)| [&done, left, right].concat())
                .collect();
        }
        Ok(cells)
    }
}

fn count(shape: &[usize]) -> usize {
    shape.iter().product()
}

fn flat(x: &Tensor) -> Tensor {
    x.reshaped(&[x.len()])
}

fn pick(x: &Tensor, cells: &[usize]) -> Tensor {
    take(&flat(x), 0, cells)
}

fn repeated(scalar: &Tensor, lanes: usize) -> Tensor {
    pick(scalar, &vec![0; lanes])
}

/// For each tap in turn: the input's cell under it at each of `places`, unless that is padding.
fn taps(
    window: &[WindowAxis],
    input: &[usize],
    places: &[usize],
) -> impl Iterator<Item = Vec<Option<usize>>> {
    let slides = window.iter().zip(input).map(|(axis, &size)| Slide::new(axis, size)).collect_vec();
    let taps = window.iter().map(|axis| 0..axis.size.size().unwrap_or(0)).multi_cartesian_product();
    taps.map(move |tap| {
        let cell = |place: &[usize]| {
            (0..input.len()).try_fold(0, |cell, axis| {
                Some(cell * input[axis] + slides[axis].cell(place[axis], tap[axis])?)
            })
        };
        positions(places).map(|place| cell(&place)).collect()
    })
}
