//! `hlo2tflite inspect`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::console::Console;
use crate::convert::check_outputs;
use crate::error::{Error, Result};
use crate::inspect::inspect;
use crate::options::Options;
use crate::write::AtomicFile;

#[derive(Args, Debug)]
pub struct Inspect {
    /// A .tflite file, or a source model, which is described as it would be converted
    #[arg(value_hint = ValueHint::AnyPath)]
    pub file: PathBuf,

    /// Print JSON, with every layer
    #[arg(long)]
    json: bool,

    /// Also write a page that draws the graph, coloured by cost and delegation
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    options: Options,
}

impl Inspect {
    pub fn run(&self) -> Result<()> {
        check_outputs(self.html.as_deref().as_slice(), std::slice::from_ref(&self.file))?;
        let inspection = inspect(&self.file, &self.options, &Console::new(self.json, &[]))?;
        if let Some(path) = &self.html {
            let page =
                inspection.to_html(&self.file.file_name().unwrap_or_default().to_string_lossy());
            let mut file = AtomicFile::create(path)?;
            file.write_all(page.as_bytes()).map_err(|error| Error::io("write", path, error))?;
            file.commit()?;
        }
        if !self.json {
            return super::print(inspection.to_string());
        }
        let json = serde_json::to_string_pretty(&inspection);
        super::print(
            json.map_err(|error| Error::io("write", "standard output", error.into()))? + "\n",
        )
    }
}
