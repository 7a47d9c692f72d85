//! Writes a model: plans where every byte goes, then streams the weights to their places.

mod atomic;
mod c_array;
mod plan;
mod stream;
mod tables;

use std::io::Write;
use std::path::Path;

pub use atomic::AtomicFile;
pub use c_array::CArray;
pub use plan::Plan;

use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::tflite::Model;

pub fn to_bytes(model: &Model) -> Result<Vec<u8>> {
    let plan = Plan::new(model)?;
    let mut bytes = Vec::new();
    let too_large = |error| Error::io("write", "the model", std::io::Error::other(error));
    bytes
        .try_reserve_exact(usize::try_from(plan.size()).unwrap_or(usize::MAX))
        .map_err(too_large)?;
    plan.write_in_order(&mut bytes, Path::new("the model"), &())?;
    Ok(bytes)
}

impl Plan {
    /// Fills `file`, which the caller then commits.
    pub fn write_to(&self, file: &mut AtomicFile, progress: &dyn Progress) -> Result<()> {
        let path = file.path().to_owned();
        match file.seekable(self.size())? {
            Some(file) => self.write_in_parallel(file, &path, progress),
            None => self.write_in_order(file, &path, progress),
        }
    }

    /// Writes the model as C source that defines the array `name`.
    pub fn write_as_c(
        &self,
        file: &mut AtomicFile,
        name: &str,
        progress: &dyn Progress,
    ) -> Result<()> {
        let path = file.path().to_owned();
        let failed = |error| Error::io("write", &path, error);
        let mut array = CArray::start(file, name).map_err(failed)?;
        self.write_in_order(&mut array, &path, progress)?;
        array.finish().and_then(|file| file.flush()).map_err(failed)
    }
}
