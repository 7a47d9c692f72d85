//! Named arrays from safetensors and npz files.

use std::io::{Cursor, Read};
use std::path::Path;

use bytes::Bytes;
use npyz::{Endianness, NpyHeader, Order, TypeChar};
use safetensors::{Dtype, SafeTensors};
use zip::{CompressionMethod, ZipArchive};

use super::files;
use super::mlir::elements::clean_bytes;
use crate::error::{Error, Location, Result, ensure, invalid, unsupported};
use crate::tensor::{Constant, DType, Permutation, Tensor, element_count};

/// Deflate cannot shrink data by more than this.
const MAX_COMPRESSION: u64 = 1032;

/// NumPy itself refuses a longer header.
const MAX_NPY_HEADER: u64 = 10_000;

/// The arrays in the file's order. Their data is not read until they are loaded.
pub fn read_arrays(path: &Path) -> Result<Vec<(String, Constant)>> {
    parse(&files::map(path)?).map_err(|error| error.at(&Location::named(path.to_string_lossy())))
}

pub fn parse(data: &Bytes) -> Result<Vec<(String, Constant)>> {
    if is_zip(data) {
        npz(data)
    } else if is_safetensors(data) {
        safetensors(data)
    } else {
        Err(super::foreign::damaged(data)
            .unwrap_or_else(|| invalid!("this is not a safetensors or npz file")))
    }
}

pub fn is_zip(data: &[u8]) -> bool {
    data.starts_with(b"PK\x03\x04") || data.starts_with(b"PK\x05\x06")
}

/// The length of a JSON header, in eight bytes, then the header.
pub fn is_safetensors(data: &[u8]) -> bool {
    matches!(data, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

fn safetensors(data: &Bytes) -> Result<Vec<(String, Constant)>> {
    let (header_length, metadata) = SafeTensors::read_metadata(data)
        .map_err(|error| invalid!("the safetensors file is cut short or corrupt: {error}"))?;
    let mut infos: Vec<_> = metadata.tensors().into_iter().collect();
    infos.sort_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    let array = |(name, info): (String, &safetensors::tensor::TensorInfo)| {
        let dtype = match info.dtype {
            Dtype::BOOL => DType::Bool,
            Dtype::I8 => DType::I8,
            Dtype::I16 => DType::I16,
            Dtype::I32 => DType::I32,
            Dtype::I64 => DType::I64,
            Dtype::U8 => DType::U8,
            Dtype::U16 => DType::U16,
            Dtype::U32 => DType::U32,
            Dtype::U64 => DType::U64,
            Dtype::F16 => DType::F16,
            Dtype::BF16 => DType::BF16,
            Dtype::F32 => DType::F32,
            Dtype::F64 => DType::F64,
            Dtype::C64 => DType::C64,
            other => return Err(unsupported!("the array {name} has the element type {other:?}")),
        };
        // The library has checked that the arrays tile the rest of the file.
        let (start, end) = info.data_offsets;
        let bytes = data.slice(size_of::<u64>() + header_length..).slice(start..end);
        Ok((name, Constant::from_bytes(dtype, &info.shape, bytes)?))
    };
    infos.into_iter().map(array).collect()
}

type Archive = ZipArchive<Cursor<Bytes>>;

fn corrupt(error: impl std::fmt::Display) -> Error {
    invalid!("the npz file is cut short or corrupt: {error}")
}

fn npz(data: &Bytes) -> Result<Vec<(String, Constant)>> {
    let mut archive = ZipArchive::new(Cursor::new(data.clone())).map_err(corrupt)?;
    let count = archive.len();
    let array = |index| {
        let entry =
            String::from_utf8_lossy(archive.by_index_raw(index).map_err(corrupt)?.name_raw())
                .into_owned();
        let name = entry.strip_suffix(".npy").ok_or_else(|| {
            invalid!("this zip archive is not an npz file: it holds {entry}")
                .advise("save the arrays with numpy.savez or safetensors")
        })?;
        let constant = npy(data, &mut archive, index).map_err(|error| error.within(name))?;
        Ok((name.to_owned(), constant))
    };
    (0..count).map(array).collect()
}

fn npy(data: &Bytes, archive: &mut Archive, index: usize) -> Result<Constant> {
    let own_archive = archive.clone();
    let mut entry = archive.by_index(index).map_err(corrupt)?;
    let mut head = Vec::new();
    entry.by_ref().take(MAX_NPY_HEADER).read_to_end(&mut head).map_err(corrupt)?;
    // The parser reserves what a later version's header claims. Only huge records need one.
    ensure!(head.starts_with(b"\x93NUMPY\x01"), "it is not an array of numbers");
    let mut rest = head.as_slice();
    let header = NpyHeader::from_reader(&mut rest).map_err(corrupt)?;
    let header_length = head.len() - rest.len();

    let dtype = npy_dtype(&header.dtype())?;
    let stored_as = if dtype == DType::Bool { DType::U8 } else { dtype };
    let is_transposed = header.order() == Order::Fortran;
    let mut sizes: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    if is_transposed {
        sizes.reverse();
    }
    let length = header_length + element_count(&sizes)? * dtype.size();
    let start = entry.data_start().unwrap_or(u64::MAX) as usize;
    let stored = data.get(start..).and_then(|rest| rest.get(..entry.compressed_size() as usize));
    let stored = stored.filter(|stored| {
        entry.size() == length as u64 && entry.size() / MAX_COMPRESSION <= stored.len() as u64
    });
    let stored = stored.ok_or_else(|| corrupt("its size does not fit its shape"))?;

    let mut constant = if entry.compression() == CompressionMethod::Stored {
        Constant::from_bytes(
            stored_as,
            &sizes,
            data.slice_ref(stored.get(header_length..).unwrap_or_default()),
        )?
    } else {
        let shape = sizes.clone();
        Constant::derived(
            stored_as,
            &sizes,
            format!("inflate {:p}", stored.as_ptr()),
            Vec::new(),
            move |_| {
                let (mut archive, mut bytes) = (own_archive.clone(), Vec::new());
                let entry = archive.by_index(index).map_err(corrupt)?;
                entry.take(length as u64 + 1).read_to_end(&mut bytes).map_err(corrupt)?;
                ensure!(
                    bytes.len() == length,
                    "the npz file is corrupt: an array has the wrong size"
                );
                Tensor::from_bytes(stored_as, &shape, Bytes::from(bytes).slice(header_length..))
            },
        )?
    };
    if dtype == DType::Bool {
        constant = clean_bytes(dtype, constant)?;
    }
    if is_transposed {
        constant =
            constant.transposed(&Permutation::new((0..sizes.len()).rev().collect::<Vec<_>>())?)?;
    }
    Ok(constant)
}

fn npy_dtype(dtype: &npyz::DType) -> Result<DType> {
    let unknown = || unsupported!("its element type is {}", dtype.descr());
    let npyz::DType::Plain(plain) = dtype else { return Err(unknown()) };
    Ok(match (plain.type_char(), plain.size_field()) {
        _ if plain.endianness() == Endianness::Big => {
            return Err(unknown().advise("save it little-endian"));
        }
        (TypeChar::Bool, 1) => DType::Bool,
        (TypeChar::Int, 1) => DType::I8,
        (TypeChar::Int, 2) => DType::I16,
        (TypeChar::Int, 4) => DType::I32,
        (TypeChar::Int, 8) => DType::I64,
        (TypeChar::Uint, 1) => DType::U8,
        (TypeChar::Uint, 2) => DType::U16,
        (TypeChar::Uint, 4) => DType::U32,
        (TypeChar::Uint, 8) => DType::U64,
        (TypeChar::Float, 2) => DType::F16,
        (TypeChar::Float, 4) => DType::F32,
        (TypeChar::Float, 8) => DType::F64,
        (TypeChar::Complex, 8) => DType::C64,
        // NumPy has no name for bfloat16, and saves it as two raw bytes.
        (TypeChar::RawData, 2) => DType::BF16,
        _ => return Err(unknown()),
    })
}
