//! The encodings of locations.

use super::reader::{Reader, pick};
use super::tables::{Entry, Tables};
use crate::error::{Location, Result, invalid};
use crate::read::mlir::normalize::{named, prefer_user_frame};
use crate::read::mlir::tree::{Attribute, MAX_DEPTH};

impl Tables<'_> {
    pub(super) fn location(&mut self, reader: &mut Reader) -> Result<Location> {
        self.location_within(reader, MAX_DEPTH)
    }

    /// Frames further than `levels` down a call stack are left out.
    fn location_within(&mut self, reader: &mut Reader, levels: usize) -> Result<Location> {
        let index = reader.index()?;
        if let Some(known) = pick(&self.locations, index, "location")? {
            return Ok(known.clone());
        }
        let Entry { dialect, is_binary, mut data } = self.attribute_entries[index].clone();
        if levels == 0 || !is_binary || &*dialect != "builtin" {
            return Ok(Location::default());
        }
        // A location that contains itself finds this.
        self.locations[index] = Some(Location::default());
        let location = self.decode_location(&mut data, levels - 1)?;
        Ok(self.locations[index].insert(location).clone())
    }

    fn decode_location(&mut self, reader: &mut Reader, levels: usize) -> Result<Location> {
        let code = reader.varint()?;
        let mut string = |reader: &mut Reader| match self.attribute(reader)? {
            Attribute::String(text) => Ok(text),
            _ => Err(invalid!("the bytecode is corrupt: a location's name is not a string")),
        };
        Ok(match code {
            10 => prefer_user_frame(
                self.location_within(reader, levels)?,
                self.location_within(reader, levels)?,
            ),
            11 | 22 => {
                let file = Some(string(reader)?);
                let count = if code == 11 { 2 } else { reader.varint()? };
                let mut number = |position| -> Result<u32> {
                    Ok(if position < count { reader.varint()?.try_into().unwrap_or(0) } else { 0 })
                };
                Location { name: None, file, line: number(0)?, column: number(1)? }
            }
            12 | 13 => {
                let parts = reader.list(|reader| self.location_within(reader, levels))?;
                parts.into_iter().reduce(prefer_user_frame).unwrap_or_default()
            }
            14 => named(string(reader)?, self.location_within(reader, levels)?),
            _ => Location::default(),
        })
    }
}
