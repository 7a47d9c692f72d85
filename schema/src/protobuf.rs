//! The XLA and TensorFlow formats.

/// The declarations as a serialized `FileDescriptorSet`, for reading the text format.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// GraphDefs, SavedModels and checkpoints.
pub mod tensorflow {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}

/// HLO modules.
pub mod xla {
    include!(concat!(env!("OUT_DIR"), "/xla.rs"));
}
