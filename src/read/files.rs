//! Opening inputs.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use crate::error::{Error, Result, ensure};
use crate::tensor::mapped;

/// How much of a stream is looked at before the rest is taken in.
const HEAD_BYTES: u64 = 4096;

/// The contents of a file, or of standard input for `-`. A regular file is mapped, not read.
pub fn map(path: &Path) -> Result<Bytes> {
    let open = || -> io::Result<Bytes> {
        if path == Path::new("-") {
            return read_stream(io::stdin().lock());
        }
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return read_stream(file);
        }
        mapped::map(&file)
    };
    open().map_err(|error| Error::io("read", path, error))
}

/// Spools a stream to an unnamed temporary file, so that its size does not count as memory.
fn read_stream(mut stream: impl Read) -> io::Result<Bytes> {
    let mut head = Vec::new();
    stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    // No format opens with so many zeros, and a device that does may never end.
    if head.iter().all(|&byte| byte == 0) {
        return Ok(head.into());
    }
    let mut spool = tempfile::tempfile()?;
    io::copy(&mut head.as_slice().chain(stream), &mut spool)?;
    mapped::map(&spool)
}

/// The path of a file that a model names, which must lie in `folder`.
pub fn inside(folder: &Path, name: &str) -> Result<PathBuf> {
    let stays = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(stays && !name.is_empty(), "the model names the file {name:?}, outside its folder");
    Ok(folder.join(name))
}

/// Text without its byte order mark.
pub fn text(data: Bytes) -> Bytes {
    data.strip_prefix("\u{feff}".as_bytes())
        .map_or_else(|| data.clone(), |rest| data.slice_ref(rest))
}

/// What messages call the input at `path`.
pub fn label(path: &Path) -> String {
    if path == Path::new("-") { "<input>".to_owned() } else { path.to_string_lossy().into_owned() }
}
