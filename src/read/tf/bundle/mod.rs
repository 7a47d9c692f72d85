//! A SavedModel's `variables/` folder: an index, and shards that hold the tensors' bytes.

mod parts;
mod table;

use std::collections::{BTreeMap, btree_map};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use hlo2tflite_schema::protobuf::tensorflow::{BundleEntry, BundleHeader};
use prost::Message;

pub use self::parts::Part;
use super::types;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::read::{files, foreign};
use crate::tensor::Constant;

pub struct Bundle {
    folder: PathBuf,
    entries: BTreeMap<Vec<u8>, Bytes>,
    shard_count: i32,
    /// Those that were needed so far.
    shards: BTreeMap<i32, Bytes>,
    pub files: Vec<PathBuf>,
}

fn map(path: &Path) -> Result<Bytes> {
    let data = files::map(path)?;
    // A shard may rightly be empty or all zeros.
    match foreign::damaged(&data).filter(|_| data.starts_with(b"version ")) {
        Some(error) => Err(error.within(path.display())),
        None => Ok(data),
    }
}

impl Bundle {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("variables.index");
        let corrupt = format!("{} is corrupt", path.display());
        let entries = table::read(&map(&path)?).map_err(|error| error.within(&corrupt))?;
        let header = entries.get(&b""[..]).and_then(|data| BundleHeader::decode(&data[..]).ok());
        let header = header.ok_or_else(|| invalid!("{corrupt}: it has no header"))?;
        if header.endianness != 0 {
            return Err(unsupported!("{} was written by a big-endian machine", path.display()));
        }
        let (folder, shard_count) = (folder.to_owned(), header.num_shards);
        Ok(Self { folder, entries, shard_count, shards: BTreeMap::new(), files: vec![path] })
    }

    /// The tensor saved under `key`, or one part of it. Its checksum is verified when it is loaded.
    pub fn tensor(&mut self, key: &str, part: Option<&Part>) -> Result<Constant> {
        let entry = self.entry(key.as_bytes(), key)?;
        let sizes = types::fixed_sizes(entry.shape.as_ref())?;
        if entry.slices.is_empty() {
            return self.data(&entry, key);
        }
        let mut pieces = Vec::new();
        for slice in &entry.slices {
            let found = Part::from_slice(slice, &sizes)?;
            if part.is_none_or(|wanted| *wanted == found) {
                let entry = self.entry(&parts::key(key, slice), key)?;
                pieces.push((found, self.data(&entry, key)?));
            }
        }
        match (part, pieces.pop()) {
            (Some(_), Some((_, piece))) => Ok(piece),
            (_, last) => parts::join(key, &sizes, pieces.into_iter().chain(last).collect()),
        }
    }

    fn entry(&self, key: &[u8], name: &str) -> Result<BundleEntry> {
        let data = self.entries.get(key).ok_or_else(|| invalid!("variables.index lacks {name}"))?;
        BundleEntry::decode(&data[..]).map_err(|_| invalid!("the entry for {name} is corrupt"))
    }

    fn data(&mut self, entry: &BundleEntry, key: &str) -> Result<Constant> {
        let (id, count) = (entry.shard_id, self.shard_count);
        ensure!((0..count).contains(&id), "{key} is in shard {id}, but there are {count}");
        let file = format!("variables.data-{id:05}-of-{count:05}");
        let shard = match self.shards.entry(id) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(new) => {
                self.files.push(self.folder.join(&file));
                new.insert(map(&self.folder.join(&file))?)
            }
        };
        let (start, end) = (entry.offset, entry.offset.saturating_add(entry.size));
        let fits = 0 <= start && start <= end && end as u64 <= shard.len() as u64;
        ensure!(fits, "{file} is cut short: it has {} bytes, {key} ends at {end}", shard.len());
        let (dtype, sizes) =
            (types::dtype(entry.dtype)?, types::fixed_sizes(entry.shape.as_ref())?);
        let data = Constant::from_bytes(dtype, &sizes, shard.slice(start as usize..end as usize))?;
        let (expected, fault) =
            (entry.crc32c, format!("{file} is corrupt: {key} fails its checksum"));
        Constant::derived(dtype, &sizes, format!("checksum {expected}"), vec![data], move |data| {
            ensure!(table::checksum(data[0].bytes()) == expected, "{fault}");
            Ok(data[0].clone())
        })
    }
}
