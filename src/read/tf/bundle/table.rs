//! The sorted table in `variables.index`, whose layout is LevelDB's.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};
use prost::encoding::decode_varint;

use crate::error::{Result, ensure, invalid};

const FOOTER_BYTES: usize = 48;
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();

/// Keys share prefixes, so without a limit a small file could hold very many long ones.
const MAX_KEY_BYTES: usize = 4096;

/// The checksum of `data` as tables and bundles store it.
pub fn checksum(data: &[u8]) -> u32 {
    crc32c::crc32c(data).rotate_right(15).wrapping_add(0xa282_ead8)
}

/// Every key and its value.
pub fn read(file: &Bytes) -> Result<BTreeMap<Vec<u8>, Bytes>> {
    ensure!(file.len() >= FOOTER_BYTES && file.ends_with(&MAGIC), "it is cut short or no table");
    let mut footer = file.slice(file.len() - FOOTER_BYTES..);
    // The first handle is that of the filters, which bundles do not have.
    handle(&mut footer)?;
    let (mut entries, mut unread) = (BTreeMap::new(), 0);
    for (_, mut value) in block(file, handle(&mut footer)?)? {
        let (offset, size) = handle(&mut value)?;
        ensure!(offset >= unread, "its blocks overlap");
        entries.extend(block(file, (offset, size))?);
        unread = offset + size;
    }
    Ok(entries)
}

fn number(data: &mut Bytes) -> Result<usize> {
    let number = decode_varint(data).ok().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| invalid!("it has a malformed number"))
}

/// A block's offset and size.
fn handle(data: &mut Bytes) -> Result<(usize, usize)> {
    Ok((number(data)?, number(data)?))
}

fn block(file: &Bytes, (offset, size): (usize, usize)) -> Result<Vec<(Vec<u8>, Bytes)>> {
    // A block ends with the offsets of its restarts and their count. Then come a byte that names
    // its compression, and a checksum.
    let end = offset.saturating_add(size);
    ensure!(size >= 4 && end <= file.len() - 5, "a block lies outside the file");
    let word = |at: usize| (&file[at..]).get_u32_le();
    ensure!(checksum(&file[offset..=end]) == word(end + 1), "a block fails its checksum");
    ensure!(file[end] == 0, "a block is compressed");
    let length = (size - 4).checked_sub((word(end - 4) as usize).saturating_mul(4));
    let mut data = file.slice(offset..offset + length.ok_or_else(|| invalid!("a block is cut"))?);
    let (mut entries, mut key) = (Vec::new(), Vec::new());
    while !data.is_empty() {
        let (shared, fresh, value) = (number(&mut data)?, number(&mut data)?, number(&mut data)?);
        ensure!(
            shared <= key.len() && fresh.saturating_add(value) <= data.len(),
            "an entry is cut"
        );
        ensure!(shared + fresh <= MAX_KEY_BYTES, "a key is longer than {MAX_KEY_BYTES} bytes");
        key.truncate(shared);
        key.extend(data.split_to(fresh));
        entries.push((key.clone(), data.split_to(value)));
    }
    Ok(entries)
}
