//! The pipeline, and the library's calls for a whole conversion.

use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::error::{Error, Printable, Result};
use crate::graph::Program;
use crate::options::{Options, Target};
use crate::progress::{Progress, Stage};
use crate::summary::Summary;
use crate::tflite::Model;
use crate::write::{self, AtomicFile, Plan};
use crate::{emit, read};

/// Converts the file or folder `input` to the file `output`, which appears whole or not at all.
pub fn convert(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &Options,
) -> Result<Summary> {
    let (input, output) = (input.as_ref(), output.as_ref());
    let mut program = read::read(input, options)?;
    check_outputs(&[output], &files_read(&program, options))?;
    let mut file = AtomicFile::create(output)?;
    let model = run_stages(&mut program, options, &())?;
    let plan = Plan::new(&model)?;
    plan.write_to(&mut file, &())?;
    file.commit()?;
    Ok(Summary::new(&model, plan.size(), program.notes))
}

/// Converts a model that is one file, in memory.
pub fn convert_bytes(input: impl Into<Bytes>, options: &Options) -> Result<Vec<u8>> {
    write::to_bytes(&compile(read::read_bytes(input.into(), options)?, options, &())?)
}

/// Every stage between reading and writing.
pub fn compile(mut program: Program, options: &Options, progress: &dyn Progress) -> Result<Model> {
    run_stages(&mut program, options, progress)
}

/// Like [`compile`], and leaves all notes in `program`.
pub(crate) fn run_stages(
    program: &mut Program,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Model> {
    let mut told = 0;
    let mut run = |stage, pass: &dyn Fn(&mut Program, &Options) -> Result<()>| {
        pass(program, options)?;
        program.notes.iter().skip(told).for_each(|note| progress.note(note));
        told = program.notes.len();
        progress.after(stage, program);
        if cfg!(debug_assertions) {
            let verified =
                program.functions.iter().try_for_each(|function| function.graph.verify());
            verified.map_err(|error| error.within(format_args!("after {stage:?}")))?;
        }
        Ok::<(), Error>(())
    };
    run(Stage::Read, &|program, _| crate::quantize::recognize(program))?;

    run(Stage::Simplify, &crate::simplify::simplify)?;

    run(Stage::Lower, &crate::lower::lower)?;

    run(Stage::Optimize, &crate::optimize::optimize)?;

    let calibration = options.calibration.as_deref().map(read::arrays::read_arrays).transpose()?;
    run(Stage::Quantize, &|program, options| {
        crate::quantize::quantize(program, calibration.as_deref(), options, progress)
    })?;

    run(Stage::Legalize, &crate::legalize::legalize)?;

    let model = emit::emit(program, options)?;
    progress.after(Stage::Emit, &model);
    if options.target == Target::Gpu {
        program.notes.extend(model.gpu_notes().into_iter().inspect(|note| progress.note(note)));
    }
    Ok(model)
}

/// Every file that the conversion depends on, once each.
pub(crate) fn files_read(program: &Program, options: &Options) -> Vec<PathBuf> {
    let files = program.files.iter().chain(&options.weights).chain(&options.calibration);
    itertools::Itertools::unique(files).filter(|file| *file != Path::new("-")).cloned().collect()
}

/// Refuses to write over a source, or twice to one place.
pub(crate) fn check_outputs(outputs: &[&Path], sources: &[PathBuf]) -> Result<()> {
    let mut taken: Vec<(PathBuf, &str)> =
        sources.iter().map(|source| (resolved(source), "an input")).collect();
    for output in outputs.iter().filter(|output| output.is_file() || !output.exists()) {
        let place = resolved(output);
        if let Some((_, role)) = taken.iter().find(|other| other.0 == place) {
            let name = output.to_string_lossy();
            return Err(Error::Usage(format!(
                "{} is {role}: name another file to write",
                Printable(&name)
            )));
        }
        taken.push((place, "already an output"));
    }
    Ok(())
}

/// The one spelling of a path, whether or not the file exists yet.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
    };
    fs::canonicalize(path).ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}
