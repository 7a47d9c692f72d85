//! The readers of npz and safetensors files.
#![no_main]

use bytes::Bytes;
use hlo2tflite::read::arrays;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for (_, array) in arrays::parse(&Bytes::copy_from_slice(data)).unwrap_or_default() {
        let _ = array.load();
    }
});
