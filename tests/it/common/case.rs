//! A program to convert, what to run it on, and what must come out.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytes::Bytes;
use clap::Parser;
use hlo2tflite::eval::{self, Evaluator};
use hlo2tflite::graph::{Function, Graph, Program, Value};
use hlo2tflite::progress::{Progress, Stage};
use hlo2tflite::tensor::{Dim, Tensor, Type};
use hlo2tflite::tflite::{self, Model};
use hlo2tflite::{Options, Result, read, write};
use tempfile::TempDir;

use super::litert::{self, Call, Delegation, KERNELS, Kernels, project_path};
use super::mismatch;

/// Converts `source` with no flags, and holds it against the evaluator on seeded inputs.
#[track_caller]
pub fn check(source: impl AsRef<[u8]>) -> Converted {
    Case::new(source).check()
}

/// Parses flags as the command line does, split at white space.
pub fn options(flags: &str) -> Options {
    parse_flags(flags.split_whitespace())
}

fn parse_flags<'a>(flags: impl Iterator<Item = &'a str>) -> Options {
    #[derive(Parser)]
    #[command(no_binary_name = true)]
    struct Flags {
        #[command(flatten)]
        options: Options,
    }
    Flags::try_parse_from(flags).unwrap().options
}

type Source<'a> = Box<dyn Fn(&Options) -> Result<Program> + 'a>;

pub struct Case<'a> {
    source: Source<'a>,
    flags: Vec<String>,
    signature: Option<String>,
    runs: Vec<Run>,
    sizes: Vec<usize>,
    tolerance: f64,
}

#[derive(Clone, Default)]
struct Run {
    signature: Option<String>,
    inputs: Vec<Tensor>,
    outputs: Option<Vec<Tensor>>,
}

/// A written file, and what it holds when read back.
pub struct Converted {
    pub model: Model,
    pub bytes: Bytes,
    pub path: PathBuf,
    pub notes: Vec<String>,
    _folder: TempDir,
}

impl<'a> Case<'a> {
    /// The contents of a file of any format that is read.
    pub fn new(source: impl AsRef<[u8]>) -> Self {
        let bytes = Bytes::copy_from_slice(source.as_ref());
        Self::with(move |options| read::read_bytes(bytes.clone(), options))
    }

    /// A file or folder; a relative path starts at the project's root.
    pub fn file(path: impl AsRef<Path>) -> Self {
        let path = project_path("").join(path);
        Self::with(move |options| read::read(&path, options))
    }

    /// A graph with inputs of these types. `build` runs more than once, and must build the same each time.
    pub fn graph(
        types: &[Type],
        build: impl Fn(&Graph, &[Value]) -> Result<Vec<Value>> + 'a,
    ) -> Self {
        let types = types.to_vec();
        Self::with(move |_| {
            let mut graph = Graph::new();
            let params =
                types.iter().map(|ty| graph.parameter(ty.clone())).collect::<Result<Vec<_>>>()?;
            let results = build(&graph, &params)?;
            let names =
                |stem: &str, count| (0..count).map(|index| format!("{stem}{index}")).collect();
            let (inputs, outputs) = (names("x", params.len()), names("y", results.len()));
            graph.finish(params, results);
            let functions =
                vec![Function { key: Function::DEFAULT_KEY.into(), inputs, outputs, graph }];
            Ok(Program { functions, ..Program::default() })
        })
    }

    /// Any way to make a program.
    pub fn with(source: impl Fn(&Options) -> Result<Program> + 'a) -> Self {
        let (flags, signature, runs, sizes) = Default::default();
        Self { source: Box::new(source), flags, signature, runs, sizes, tolerance: 1e-4 }
    }

    /// Command-line flags, split at white space.
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split_whitespace().map(String::from));
        self
    }

    /// A flag whose value is a path.
    pub fn flag(mut self, flag: &str, path: impl AsRef<Path>) -> Self {
        self.flags.extend([flag.to_owned(), path.as_ref().display().to_string()]);
        self
    }

    /// The signature that the runs added from here on call.
    pub fn signature(mut self, key: &str) -> Self {
        self.signature = Some(key.to_owned());
        self
    }

    /// Adds a run. Runs share one interpreter, in order. With none, each signature runs on seeded inputs.
    pub fn inputs(mut self, inputs: impl IntoIterator<Item = Tensor>) -> Self {
        self.runs.push(Run {
            signature: self.signature.clone(),
            inputs: inputs.into_iter().collect(),
            outputs: None,
        });
        self
    }

    /// What the last run must give, in place of the evaluator's answer.
    pub fn expect(mut self, outputs: impl IntoIterator<Item = Tensor>) -> Self {
        if self.runs.last().is_none_or(|run| run.outputs.is_some()) {
            self = self.inputs([]);
        }
        self.runs.last_mut().unwrap().outputs = Some(outputs.into_iter().collect());
        self
    }

    /// Adds a run on seeded inputs for each size, which every dynamic dimension then takes.
    pub fn sizes(mut self, sizes: &[usize]) -> Self {
        self.sizes.extend(sizes);
        self
    }

    /// See [`mismatch`]. The default is 1e-4.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.tolerance = tolerance;
        self
    }

    /// Converts, runs and compares.
    #[track_caller]
    pub fn check(&self) -> Converted {
        expect(self.try_check())
    }

    /// Converts, and runs nothing.
    #[track_caller]
    pub fn convert(&self) -> Converted {
        expect(self.try_convert())
    }

    /// The message of the error that the conversion must end in.
    #[track_caller]
    pub fn refusal(&self) -> String {
        match self.try_convert() {
            Ok(converted) => panic!("it converts, to\n{}", converted.model),
            Err(error) => error.to_string(),
        }
    }

    /// The graph as `stage` leaves it.
    #[track_caller]
    pub fn printed_after(&self, stage: Stage) -> String {
        let listener = Listener { stage: Some(stage), ..Listener::default() };
        expect(self.compile(&listener));
        listener.graph.into_inner().unwrap()
    }

    /// The program as it is read.
    pub fn program(&self) -> Result<Program> {
        (self.source)(&self.options())
    }

    fn options(&self) -> Options {
        parse_flags(self.flags.iter().map(String::as_str))
    }

    fn compile(&self, listener: &Listener) -> Result<Model> {
        hlo2tflite::compile(self.program()?, &self.options(), listener)
    }

    pub fn try_convert(&self) -> Result<Converted> {
        let listener = Listener::default();
        let converted = Converted::from_bytes(write::to_bytes(&self.compile(&listener)?)?);
        Ok(Converted { notes: listener.notes.into_inner().unwrap(), ..converted })
    }

    pub fn try_check(&self) -> Result<Converted, String> {
        let converted = self.try_convert().map_err(|error| format!("refused: {error}"))?;
        let runs =
            self.answered_runs().map_err(|error| format!("the evaluator failed: {error}"))?;
        for kernels in KERNELS {
            let held = converted.hold_against(&runs, kernels, self.tolerance);
            held.map_err(|why| format!("with {kernels:?} kernels: {why}\n{}", converted.model))?;
        }
        Ok(converted)
    }

    fn answered_runs(&self) -> Result<Vec<Run>> {
        let mut runs = self.runs.clone();
        if !runs.is_empty() && self.sizes.is_empty() && runs.iter().all(|run| run.outputs.is_some())
        {
            return Ok(runs);
        }
        let program = self.program()?;
        for function in &program.functions {
            let signature = (program.functions.len() > 1).then(|| function.key.clone());
            let mut inputs: Vec<_> =
                self.sizes.iter().map(|&size| inputs_of_size(&function.graph, size)).collect();
            if self.runs.is_empty() && self.sizes.is_empty() {
                inputs = vec![
                    eval::sample_inputs(&function.graph, 1)?,
                    eval::sample_inputs(&function.graph, 2)?,
                ];
            }
            runs.extend(inputs.into_iter().map(|inputs| Run {
                signature: signature.clone(),
                inputs,
                outputs: None,
            }));
        }
        let mut evaluator = Evaluator::new(&program);
        for run in runs.iter_mut().filter(|run| run.outputs.is_none()) {
            let is_called = |function: &&Function| {
                run.signature.as_ref().is_none_or(|key| *key == function.key)
            };
            let function = program.functions.iter().find(is_called).expect("no such signature");
            run.outputs = Some(evaluator.run(&function.graph, &run.inputs)?);
        }
        Ok(runs)
    }
}

fn inputs_of_size(graph: &Graph, size: usize) -> Vec<Tensor> {
    let mut rng = fastrand::Rng::with_seed(size as u64);
    let sized = |dim: &Dim| dim.substitute(&|_| Some(size.into())).size().unwrap();
    let input = |&param: &Value| {
        let shape: Vec<usize> = graph.shape(param).iter().map(sized).collect();
        eval::random_tensor(&mut rng, graph.dtype(param), &shape)
    };
    graph.body().params.iter().map(input).collect()
}

#[track_caller]
fn expect<T>(result: Result<T, impl Display>) -> T {
    match result {
        Ok(value) => value,
        Err(why) => panic!("{why}"),
    }
}

#[derive(Default)]
struct Listener {
    stage: Option<Stage>,
    graph: Mutex<String>,
    notes: Mutex<Vec<String>>,
}

impl Progress for Listener {
    fn note(&self, message: &str) {
        self.notes.lock().unwrap().push(message.to_owned());
    }

    fn after(&self, stage: Stage, graph: &dyn Display) {
        if self.stage == Some(stage) {
            *self.graph.lock().unwrap() = graph.to_string();
        }
    }
}

impl Converted {
    /// Any `.tflite` file.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Self {
        let (bytes, folder) = (bytes.into(), TempDir::new().unwrap());
        let path = folder.path().join("model.tflite");
        std::fs::write(&path, &bytes).unwrap();
        Self {
            model: expect(tflite::parse(&bytes)),
            bytes,
            path,
            notes: Vec::new(),
            _folder: folder,
        }
    }

    /// The operators of all subgraphs, in order.
    pub fn ops(&self) -> Vec<&str> {
        self.model.operators().map(|(_, operator)| operator.operation.name()).collect()
    }

    pub fn count(&self, name: &str) -> usize {
        self.ops().into_iter().filter(|&op| op == name).count()
    }

    /// Runs the main subgraph.
    #[track_caller]
    pub fn run(&self, kernels: Kernels, inputs: &[Tensor]) -> Vec<Tensor> {
        expect(litert::run(&self.path, kernels, &[Call { signature: None, inputs }])).remove(0)
    }

    #[track_caller]
    pub fn delegation(&self) -> Delegation {
        expect(litert::delegation(&self.path))
    }

    fn hold_against(&self, runs: &[Run], kernels: Kernels, tolerance: f64) -> Result<(), String> {
        let signature = |key: &String| {
            self.model
                .signatures
                .iter()
                .find(|signature| signature.key == *key)
                .expect("no such signature")
        };
        let calls: Vec<_> = runs
            .iter()
            .map(|run| Call {
                signature: run.signature.as_ref().map(signature),
                inputs: &run.inputs,
            })
            .collect();
        let answers = litert::run(&self.path, kernels, &calls)?;
        for (number, (run, call, got)) in itertools::izip!(runs, &calls, answers).enumerate() {
            let want = run.outputs.as_deref().unwrap_or_default();
            if got.len() != want.len() {
                return Err(format!("{} outputs, want {}", got.len(), want.len()));
            }
            let graph =
                &self.model.subgraphs[call.signature.map_or(0, |signature| signature.subgraph)];
            for (index, (got, want, &tensor)) in
                itertools::izip!(got, want, &graph.outputs).enumerate()
            {
                // Kernels overwrite the shapes that a file declares, so a wrong one would go unseen.
                let declared = &graph.tensors[tensor];
                let fits = declared.shape.len() == want.shape().len()
                    && declared
                        .shape
                        .iter()
                        .zip(want.shape())
                        .all(|(size, real)| size.is_none_or(|size| size == *real));
                let misdeclared =
                    (!fits).then(|| format!("declared {declared}, want {}", want.ty()));
                if let Some(why) = mismatch(&got, want, tolerance).or(misdeclared) {
                    return Err(format!("run {number} on {:?}, output {index}: {why}", run.inputs));
                }
            }
        }
        Ok(())
    }
}
