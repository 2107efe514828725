//! NIfTI-1 volumes, plain or gzipped, as a stream of values.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use nifti::{Endianness, NiftiHeader, NiftiType};

use super::npy::{Array, Element, Kind};
use crate::finding::{InFile, Problem};
use crate::storage::input::{not_a, open_regular};

const HEADER_BYTES: u64 = 348;

pub fn is_nifti(path: &Path) -> bool {
    let name = crate::util::paths::name(path).to_lowercase();
    name.ends_with(".nii") || name.ends_with(".nii.gz")
}

/// The voxels, with the slope and intercept that turn a stored value into the real one.
pub fn open(path: &Path) -> Result<(Array<'static>, [f64; 2]), Problem> {
    let damaged = |error: &dyn std::fmt::Display| not_a(path, "a NIfTI-1 volume", error);
    let mut file = BufReader::new(open_regular(path)?.0);
    let zipped = file.fill_buf().in_file(path)?.starts_with(&[0x1f, 0x8b]);
    let mut reader: Box<dyn Read> =
        if zipped { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let header = NiftiHeader::from_reader(reader.by_ref().take(HEADER_BYTES)).map_err(|error| damaged(&error))?;
    let stored = header.data_type().map_err(|error| damaged(&error))?;
    let kind = match stored {
        NiftiType::Uint8 | NiftiType::Uint16 | NiftiType::Uint32 | NiftiType::Uint64 => Kind::Unsigned,
        NiftiType::Int8 | NiftiType::Int16 | NiftiType::Int32 | NiftiType::Int64 => Kind::Signed,
        NiftiType::Float32 | NiftiType::Float64 => Kind::Float,
        _ => return Err(Problem::new(path, "its voxels are colours or complex numbers, not labels")),
    };
    let extensions = (header.vox_offset as u64).min(crate::util::limits::DECODED_BYTES).saturating_sub(HEADER_BYTES);
    io::copy(&mut reader.by_ref().take(extensions), &mut io::sink()).map_err(|error| damaged(&error))?;
    let array = Array {
        path: path.to_owned(),
        shape: header.dim().map_err(|error| damaged(&error))?.iter().map(|side| u64::from(*side)).collect(),
        element: Element { kind, size: stored.size_of(), big_endian: header.endianness == Endianness::Big },
        column_major: true,
        reader,
    };
    let scaling =
        if header.scl_slope.is_normal() { [header.scl_slope.into(), header.scl_inter.into()] } else { [1.0, 0.0] };
    Ok((array.bounded()?, scaling))
}
