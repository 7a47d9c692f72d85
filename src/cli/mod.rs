//! The command line. No other part of the crate prints.

mod console;
mod conversion;
mod diagnostics;
mod inspect;
mod tflite_convert;
mod verify;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser, Subcommand};

use conversion::Conversion;
pub use diagnostics::render;

use crate::error::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  hlo2tflite model.mlir model.tflite
  hlo2tflite saved_model/ model.tflite --signature serving_default
  hlo2tflite model.jaxexport model.tflite --input-shape x=1,224,224,3
  hlo2tflite model.mlirbc model.tflite --quantize dynamic-int8

The exit status is 0 on success, 1 if the model cannot be converted, and 2 for wrong usage.";

/// Converts a JAX, PyTorch or TensorFlow model to a .tflite file for LiteRT (TensorFlow Lite).
#[derive(Parser, Debug)]
#[command(name = "hlo2tflite", bin_name = "hlo2tflite", version, after_help = EXAMPLES, max_term_width = 110)]
#[command(override_usage = "hlo2tflite [OPTIONS] <INPUT> <OUTPUT>\n       hlo2tflite <COMMAND>")]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    conversion: Conversion,
}

#[derive(Subcommand, Debug)]
enum Command {
    /// Run a .tflite file and its source on the same inputs, and compare the outputs
    #[command(after_help = verify::ADVICE)]
    Verify(Box<verify::Verification>),
    #[command(name = verify::SERVER, hide = true)]
    ServeLitert { folder: PathBuf },
    /// Describe a model: signatures, cost by layer, and what delegates leave behind
    Inspect(Box<inspect::Inspect>),
    /// List the operations that can be converted
    Ops,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs a command line, whose first word is the program's name, and gives its exit status.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(message) => {
            message.print().ok();
            return if message.use_stderr() { 2 } else { 0 };
        }
    };
    let Err(error) = arguments.run() else { return 0 };
    console::say(&render(&error, arguments.model(), console::is_colourful()));
    if matches!(error, Error::Usage(_)) { 2 } else { 1 }
}

impl Arguments {
    fn run(&self) -> Result<()> {
        match &self.command {
            None => self.conversion.run_on_console(),
            Some(Command::Verify(verification)) => verification.run(),
            Some(Command::ServeLitert { folder }) => crate::verify::serve(folder),
            Some(Command::Inspect(inspect)) => inspect.run(),
            Some(Command::Ops) => print(crate::supported::page()),
            Some(Command::Completions { shell }) => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Self::command(), "hlo2tflite", &mut script);
                print(script)
            }
        }
    }

    /// The model that the command reads.
    fn model(&self) -> Option<&Path> {
        match &self.command {
            None => self.conversion.input(),
            Some(Command::Verify(verification)) => Some(&verification.source),
            Some(Command::ServeLitert { .. }) => None,
            Some(Command::Inspect(inspect)) => Some(&inspect.file),
            Some(Command::Ops | Command::Completions { .. }) => None,
        }
    }
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no failure.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_ref()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write", "standard output", error))
        }
        _ => Ok(()),
    }
}
