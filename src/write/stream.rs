//! Loads the large buffers and writes them where the plan says.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use rayon::prelude::*;

use super::plan::{Body, Plan, stored, stored_len};
use crate::error::{Error, Result};
use crate::progress::Progress;

impl Plan {
    /// `file` already has the planned length, and is zero wherever nothing is written.
    pub(super) fn write_in_parallel(
        &self,
        file: &File,
        path: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        let write = |offset, bytes: &[u8]| {
            write_at(file, offset, bytes).map_err(|error| Error::io("write", path, error))
        };
        progress.start("writing", self.size());
        write(0, &self.head)?;
        let failure =
            self.bodies.par_iter().find_map_first(|body| body.stream(progress, write).err());
        failure.map_or(Ok(()), Err)
    }

    pub fn write_in_order(
        &self,
        sink: &mut dyn Write,
        path: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut position = 0;
        let mut write = |offset: u64, bytes: &[u8]| {
            let gap = io::copy(&mut io::repeat(0).take(offset - position), sink);
            position = offset + bytes.len() as u64;
            gap.and_then(|_| sink.write_all(bytes)).map_err(|error| Error::io("write", path, error))
        };
        progress.start("writing", self.size());
        write(0, &self.head)?;
        self.bodies.iter().try_for_each(|body| body.stream(progress, &mut write))?;
        write(self.size(), &[])
    }
}

impl Body {
    fn stream(
        &self,
        progress: &dyn Progress,
        mut write: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let length = stored_len(&self.data);
        if self.is_vector {
            write(self.offset - 4, &(length as u32).to_le_bytes())?;
        }
        write(self.offset, &stored(self.data.dtype(), self.data.load()?.bytes()))?;
        progress.advance(length as u64);
        Ok(())
    }
}

#[cfg(unix)]
fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(not(unix))]
fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    static CURSOR: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = CURSOR.lock();
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
    file.write_all(bytes)
}
