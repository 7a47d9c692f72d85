//! Source lines from an instruction's metadata.

use std::sync::Arc;

use hlo2tflite_schema::protobuf::xla::{HloInstructionProto, StackFrameIndexProto};

use crate::error::Location;
use crate::read::mlir::normalize::{or_place, prefer_user_frame};

pub struct Locations {
    /// The user's own line in each call stack.
    frames: Vec<Location>,
    place: Location,
}

fn text(bytes: &[u8]) -> Option<Arc<str>> {
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into())
}

fn by_id<T>(items: &[T], id: i32) -> Option<&T> {
    items.get(usize::try_from(id).ok()?.checked_sub(1)?)
}

fn source_line(file: Option<Arc<str>>, line: i32, column: i32) -> Location {
    let [line, column] = [line, column].map(|number| number.try_into().unwrap_or(0));
    Location { name: None, file, line, column }
}

impl Locations {
    pub fn new(index: StackFrameIndexProto, file: &str) -> Self {
        let files: Vec<_> = index.file_names.iter().map(|name| text(name)).collect();
        let mut frames: Vec<Location> = Vec::new();
        for frame in &index.stack_frames {
            let own = by_id(&index.file_locations, frame.file_location_id).map(|at| {
                source_line(by_id(&files, at.file_name_id).cloned().flatten(), at.line, at.column)
            });
            let caller = by_id(&frames, frame.parent_frame_id).cloned();
            frames.push(prefer_user_frame(own.unwrap_or_default(), caller.unwrap_or_default()));
        }
        Self { frames, place: Location { file: Some(file.into()), ..Location::default() } }
    }

    pub fn of(&self, instruction: &HloInstructionProto) -> Location {
        let metadata = instruction.metadata.clone().unwrap_or_default();
        let line = by_id(&self.frames, metadata.stack_frame_id).cloned().unwrap_or_else(|| {
            source_line(text(&metadata.source_file), metadata.source_line, metadata.source_column)
        });
        let name = text(&metadata.op_name).or_else(|| text(instruction.name.as_bytes()));
        or_place(Location { name, ..line }, self.place.clone())
    }
}
