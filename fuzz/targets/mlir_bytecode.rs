//! The parser of MLIR bytecode.
#![no_main]

use bytes::Bytes;
use hlo2tflite::read::mlir::bytecode;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = bytecode::parse(&Bytes::copy_from_slice(data), "input");
});
