//! Inputs that we do not read, and what to tell their owners.

use std::io::Cursor;
use std::path::Path;

use memchr::memmem;

use super::arrays;
use super::mlir::bytecode;
use crate::error::{Error, invalid};

/// How much of a file is searched for telling words.
const HEAD_BYTES: usize = 4096;

const FORMATS: &str = "hlo2tflite reads StableHLO text and bytecode, jax.export files, HLO protos, \
    litert-torch export directories, SavedModels, GraphDefs and .tflite files";

const FROM_KERAS: &str = "export it as a SavedModel, and convert that folder:\n\
    import keras\n\
    keras.saving.load_model(PATH).export('saved_model')";

const FROM_CHECKPOINT: &str = "build the model in Python, restore it, and convert the exported folder:\n\
    tf.train.Checkpoint(model=model).restore(PATH)\n\
    tf.saved_model.save(model, 'saved_model')";

const FROM_TORCH: &str = "lower the model with litert-torch, and convert the folder that it writes:\n\
    import litert_torch\n\
    litert_torch.convert(model.eval(), example_inputs, use_v2=True, export_dir='exported')";

const FROM_ONNX: &str = "export the original model with jax.export, litert-torch or Keras, \
    or make a SavedModel of this one, and convert that folder:\n\
    onnx2tf -i PATH -o saved_model";

const AS_WEIGHTS: &str = "give the model as the input, and this file with --weights";

/// A file of any kind whose contents never arrived.
pub fn damaged(data: &[u8]) -> Option<Error> {
    if data.trim_ascii_start().is_empty() {
        Some(invalid!("the file is empty"))
    } else if data.starts_with(b"version https://git-lfs.github.com/spec/") {
        Some(
            invalid!("the file is a Git LFS pointer, not the data")
                .advise("fetch the data with: git lfs pull"),
        )
    } else {
        None
    }
}

/// A format that its first bytes identify beyond doubt.
pub fn identified(data: &[u8]) -> Option<Error> {
    let checkpoint_index = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
    let (what, advice) = match data {
        _ if arrays::is_zip(data) => zip_contents(data),
        _ if arrays::is_safetensors(data) => {
            ("a safetensors file, which holds only weights", AS_WEIGHTS)
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => ("a NumPy array, not a model", FORMATS),
        [0x89, b'H', b'D', b'F', ..] => ("a Keras HDF5 (.h5) file", FROM_KERAS),
        [0x80, 2, 0x8a, 0x0a, 0x6c, 0xfc, 0x9c, 0x46, ..] => ("a PyTorch (.pt) file", FROM_TORCH),
        // An IR version, then the producer's name or the graph. A SavedModel's version is 1.
        [0x08, 2..=30, 0x12 | 0x28 | 0x3a, ..] => ("an ONNX model", FROM_ONNX),
        [b'G', b'G', b'U', b'F', ..] => ("a GGUF file, which holds only weights", FORMATS),
        [0x1f, 0x8b, 8, ..] => ("a gzip archive", "unpack it, and convert the model inside"),
        [0xfd, b'7', b'z', b'X', b'Z', ..]
        | [b'B', b'Z', b'h', ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            ("a compressed archive", "unpack it, and convert the model inside")
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => ("UTF-16 text", "save it as UTF-8"),
        _ if data.get(257..263).is_some_and(|magic| matches!(magic, b"ustar\0" | b"ustar ")) => {
            ("a tar archive", "unpack it, and convert the model inside")
        }
        _ if data.ends_with(&checkpoint_index) || data.starts_with(b"model_checkpoint_path:") => {
            ("part of a TensorFlow checkpoint, which holds only weights", FROM_CHECKPOINT)
        }
        _ if data.starts_with(b"HloModule ") => (
            "HLO text",
            "save the module as a proto or as StableHLO:\n\
             JAX: jax.export.export(jax.jit(f))(*args).serialize()\n\
             TensorFlow: f.experimental_get_compiler_ir(*args)(stage='hlo_serialized')",
        ),
        _ => return None,
    };
    Some(invalid!("the input is {what}").advise(advice))
}

fn zip_contents(data: &[u8]) -> (&'static str, &'static str) {
    let archive = zip::ZipArchive::new(Cursor::new(data)).ok();
    let holds = |ending: &str| {
        archive.iter().flat_map(|zip| zip.file_names()).flatten().any(|name| name.ends_with(ending))
    };
    if holds("config.json") && holds(".weights.h5") {
        ("a Keras (.keras) file", FROM_KERAS)
    } else if holds("data.pkl")
        || holds("archive_format")
        || holds("serialized_exported_program.json")
    {
        ("a PyTorch (.pt) file", FROM_TORCH)
    } else if holds(".npy") {
        ("an npz file, which holds only arrays", AS_WEIGHTS)
    } else {
        ("a zip archive", "unpack it, and convert the model inside")
    }
}

/// The best guess at a file that no reader took.
pub fn unrecognised(data: &[u8], name: &str) -> Error {
    let head = &data[..data.len().min(HEAD_BYTES)];
    let error = match head {
        [0x80, 2..=5, ..] => invalid!("the input is a Python pickle"),
        _ if name.contains(".data-0") => {
            invalid!("the input is part of a TensorFlow checkpoint, which holds only weights")
                .advise(FROM_CHECKPOINT)
        }
        [0x0a, ..] | [0x08, 1, ..] => invalid!(
            "the input starts like an HLO or TensorFlow protobuf, but is cut short or corrupt"
        ),
        [_, _, 0, 0, ..] if memmem::find(head, bytecode::MAGIC).is_some() => {
            invalid!("the input starts like a jax.export file, but is cut short or corrupt")
        }
        _ => invalid!("the input is in no format that this converter knows, or is cut short"),
    };
    error.advise(FORMATS)
}

/// A folder that holds neither a SavedModel nor an export.
pub fn folder(path: &Path) -> Error {
    let holds = |name| path.join(name).exists();
    if holds("checkpoint") {
        invalid!("the folder is a TensorFlow checkpoint, which holds only weights")
            .advise(FROM_CHECKPOINT)
    } else if holds("model.weights.h5") {
        invalid!("the folder is a saved Keras model").advise(FROM_KERAS)
    } else if holds("_CHECKPOINT_METADATA") || holds("_METADATA") {
        invalid!("the folder is an Orbax checkpoint, which holds only weights")
            .advise("restore it, and save jax.export.export(jax.jit(f))(*args).serialize()")
    } else {
        invalid!("the folder holds neither saved_model.pb nor {}", super::export_dir::METADATA)
            .advise(FORMATS)
    }
}
