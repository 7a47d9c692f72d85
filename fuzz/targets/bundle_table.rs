//! The table in a SavedModel's `variables.index`. Its reader is private, so it is compiled in.
#![no_main]

#[allow(unused)]
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/read/tf/bundle/table.rs"]
mod table;

use prost::encoding::encode_varint;

/// Appends a block with the right checksum, which a fuzzer would never hit, and gives its handle.
fn append_block(file: &mut Vec<u8>, contents: &[u8]) -> Vec<u8> {
    let (start, mut handle) = (file.len(), Vec::new());
    file.extend(contents);
    file.push(0);
    file.extend(table::checksum(&file[start..]).to_le_bytes());
    encode_varint(start as u64, &mut handle);
    encode_varint(contents.len() as u64, &mut handle);
    handle
}

fn finish(mut file: Vec<u8>, index: &[u8]) -> Vec<u8> {
    let mut footer = [vec![0, 0], append_block(&mut file, index)].concat();
    footer.resize(40, 0);
    [file, footer, 0xdb47_7524_8b80_fb57_u64.to_le_bytes().to_vec()].concat()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut blocks = Vec::new();
    let handle = append_block(&mut blocks, data);
    let index = [&[0, 0, handle.len() as u8], &handle[..], &[0; 4]].concat();
    // The input as a whole file, as its one block of entries, and as its index of blocks.
    for file in [data.to_vec(), finish(blocks.clone(), &index), finish(blocks, data)] {
        let _ = table::read(&file.into());
    }
});
