//! Generates Rust from every `.proto` file in this folder, without `protoc`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    let files = ["tensorflow.proto", "xla.proto"];
    for file in files {
        println!("cargo::rerun-if-changed={file}");
    }
    let descriptors = protox::Compiler::new(["."])?.open_files(files)?.file_descriptor_set();
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    prost_build::Config::new()
        // Views of the mapped input, so that weights are not copied.
        .bytes(["."])
        // Large and rare, next to the numbers and types that most attributes hold.
        .boxed(".tensorflow.AttrValue.value.list")
        .boxed(".tensorflow.AttrValue.value.tensor")
        .compile_fds(descriptors)?;
    Ok(())
}
