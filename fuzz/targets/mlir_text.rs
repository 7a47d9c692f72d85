//! The parser of MLIR text.
#![no_main]

use bytes::Bytes;
use hlo2tflite::read::mlir::text;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = text::parse(&Bytes::copy_from_slice(data), "input");
});
