//! The flags of TensorFlow's `tflite_convert`, so that a script need only swap the command's name.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use crate::error::{Error, Result};
use crate::options::Options;

#[derive(Args, Debug)]
#[command(next_help_heading = "As in tflite_convert", rename_all = "snake_case")]
pub struct TfliteConvertFlags {
    /// INPUT
    #[arg(
        long,
        value_name = "PATH",
        visible_alias = "graph_def_file",
        alias = "keras_model_file",
        conflicts_with = "input",
        hide_short_help = true
    )]
    pub saved_model_dir: Option<PathBuf>,

    /// OUTPUT
    #[arg(long, value_name = "FILE", conflicts_with = "output", hide_short_help = true)]
    pub output_file: Option<PathBuf>,

    /// --inputs
    #[arg(long, value_name = "NODES", value_delimiter = ',', hide_short_help = true)]
    input_arrays: Vec<String>,

    /// --outputs
    #[arg(long, value_name = "NODES", value_delimiter = ',', hide_short_help = true)]
    output_arrays: Vec<String>,

    /// --input-shape for each input in turn, as in 1,224,224,3:1,10
    #[arg(
        id = "shapes_in_turn",
        long = "input_shapes",
        value_name = "SHAPES",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    input_shapes: Option<String>,

    /// --signature
    #[arg(long, value_name = "KEY", hide_short_help = true)]
    saved_model_signature_key: Option<String>,

    /// --tags
    #[arg(long, value_name = "TAGS", value_delimiter = ',', hide_short_help = true)]
    saved_model_tag_set: Vec<String>,

    /// Accepted and not needed: one converter reads every kind of input
    #[arg(long, aliases = ["experimental_new_converter"], value_name = "BOOL", num_args = 0..=1, require_equals = true,
          default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true, hide_short_help = true)]
    enable_v1_converter: Vec<bool>,
}

impl TfliteConvertFlags {
    pub fn apply(&self, options: &mut Options) -> Result<()> {
        options.inputs.extend_from_slice(&self.input_arrays);
        options.outputs.extend_from_slice(&self.output_arrays);
        options.signatures.extend(self.saved_model_signature_key.clone());
        options.tags.extend_from_slice(&self.saved_model_tag_set);
        let Some(shapes) = &self.input_shapes else { return Ok(()) };
        let (count, inputs) = (shapes.split(':').count(), options.inputs.len());
        if inputs != 0 && inputs != count {
            return Err(Error::Usage(format!(
                "--input_shapes gives {count} shapes for {inputs} inputs"
            )));
        }
        // An empty entry leaves that input as it is.
        for (position, sizes) in shapes.split(':').enumerate().filter(|entry| !entry.1.is_empty()) {
            let name =
                options.inputs.get(position).cloned().unwrap_or_else(|| position.to_string());
            let shape = format!("{name}={sizes}").parse();
            options
                .input_shapes
                .push(shape.map_err(|why| Error::Usage(format!("--input_shapes: {why}")))?);
        }
        Ok(())
    }
}
