//! The whole pipeline. The corpus decides which reader it starts with.
#![no_main]

use bytes::Bytes;
use hlo2tflite::{Options, Result, compile, read, write};

/// A few bytes of splat can rightly ask for a file of gigabytes.
const MAX_WRITTEN: u64 = 1 << 20;

fn convert(data: &[u8]) -> Result<()> {
    let options = Options::default();
    let model = compile(read::read_bytes(Bytes::copy_from_slice(data), &options)?, &options, &())?;
    if write::Plan::new(&model)?.size() <= MAX_WRITTEN {
        write::to_bytes(&model)?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = convert(data).map_err(|error| error.to_string());
});
