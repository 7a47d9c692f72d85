//! Files in memory. A mapped page counts as the process's memory from its first use until it is released.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::{Arc, PoisonError, RwLock};

use bytes::Bytes;
use memmap2::Mmap;

/// The live maps, by address. Constants hold plain `Bytes`, so this is how their pages are told from heap.
static MAPS: RwLock<BTreeMap<usize, Arc<Mmap>>> = RwLock::new(BTreeMap::new());

struct Registered(Arc<Mmap>);

impl AsRef<[u8]> for Registered {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        MAPS.write().unwrap_or_else(PoisonError::into_inner).remove(&(self.0.as_ptr() as usize));
    }
}

pub fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is only read. As for any tool that maps its input, the file must not change while
    // it is in use.
    let map = Arc::new(unsafe { Mmap::map(file) }?);
    MAPS.write().unwrap_or_else(PoisonError::into_inner).insert(map.as_ptr() as usize, map.clone());
    Ok(Bytes::from_owner(Registered(map)))
}

/// Gives back the pages under `bytes`, if they are a mapped file's. A later read maps them again.
pub fn release(bytes: &[u8]) {
    let address = bytes.as_ptr() as usize;
    let maps = MAPS.read().unwrap_or_else(PoisonError::into_inner);
    if let Some((start, map)) = maps.range(..=address).next_back()
        && address - start + bytes.len() <= map.len()
    {
        unmap_pages(map, address - start, address - start + bytes.len());
    }
}

#[cfg(unix)]
fn unmap_pages(map: &Mmap, start: usize, end: usize) {
    // One fault maps the pages around it too, up to a huge page's worth, which reaches into data already done.
    const FAULT_REACH: usize = 2 << 20;
    let (start, end) =
        (start - start % FAULT_REACH, end.next_multiple_of(FAULT_REACH).min(map.len()));
    // SAFETY: the pages of a read-only file map come back with the same contents.
    unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, end - start) }
        .ok();
}

#[cfg(not(unix))]
fn unmap_pages(_map: &Mmap, _start: usize, _end: usize) {}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn releasing_changes_neither_files_nor_heap() {
        let heap = vec![7u8; 1 << 20];
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&heap).unwrap();
        let mapped = map(&file).unwrap();
        release(&mapped[5000..]);
        release(&heap);
        assert!(mapped.iter().chain(&heap).all(|&byte| byte == 7));
    }
}
