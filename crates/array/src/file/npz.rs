//! `.npz`: a zip archive of `.npy` files. The mask of `NAME` is kept as the booleans `NAME.mask`.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Seek, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{file_error, load, npy, save};
use crate::error::refuse;
use crate::{Array, DType, Result};

const EXTENSION: &str = ".npy";
const MASK: &str = ".mask";

/// Starts the archive's comment, which counts the masks. No checksum covers the names of a zip file's
/// members, so damage to one could otherwise pass for an array without a mask.
const MASK_COUNT: &str = "masks: ";

/// Deflate codes at most 258 bytes in two bits.
const MOST_EXPANSION: u64 = 1032;

/// How [`save_npz`] stores each array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// As `numpy.savez` does.
    None,
    /// As `numpy.savez_compressed` does.
    Deflate,
}

/// Reads every array of an archive that NumPy or [`save_npz`] has written.
///
/// Booleans that are named `NAME.mask`, and have the shape of `NAME`, become its mask.
pub fn load_npz(path: impl AsRef<Path>) -> Result<BTreeMap<String, Array>> {
    load(path.as_ref(), |input, length| {
        let mut archive = ZipArchive::new(input).map_err(file_error)?;
        let arrays = attach_masks(read_members(&mut archive, length)?)?;
        let found = arrays.values().filter(|array| array.has_mask()).count();
        let comment = String::from_utf8_lossy(archive.comment());
        match comment.strip_prefix(MASK_COUNT).and_then(|count| count.parse::<usize>().ok()) {
            Some(saved) if saved > found => refuse!(File, "it was saved with {saved} masks, but has {found}"),
            _ => Ok(arrays),
        }
    })
}

fn read_members(archive: &mut ZipArchive<impl Read + Seek>, length: u64) -> Result<BTreeMap<String, Array>> {
    let (mut arrays, mut unclaimed) = (BTreeMap::new(), length);
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(file_error)?;
        let name = member.name().to_owned();
        let (size, stored) = (member.size(), member.compressed_size());
        let expansion = if member.compression() == CompressionMethod::Stored { 1 } else { MOST_EXPANSION };
        if stored > unclaimed || size > stored.saturating_mul(expansion) {
            refuse!(File, "{name:?} claims {size} bytes, which the archive cannot hold");
        }
        unclaimed -= stored;
        let array = npy::read_whole(member, size).map_err(|cause| cause.within(format_args!("{name:?}")))?;
        if arrays.insert(name.strip_suffix(EXTENSION).unwrap_or(&name).to_owned(), array).is_some() {
            refuse!(File, "{name:?} has the name of another array");
        }
    }
    Ok(arrays)
}

fn attach_masks(members: BTreeMap<String, Array>) -> Result<BTreeMap<String, Array>> {
    let mut arrays = BTreeMap::<String, Array>::new();
    // A name sorts before that of its mask.
    for (name, member) in members {
        match name.strip_suffix(MASK).and_then(|owner| arrays.get(owner)) {
            Some(owner) if member.dtype() == DType::Bool && member.shape() == owner.shape() => {
                owner.mask()?.assign(member)?;
            }
            _ => drop(arrays.insert(name, member)),
        }
    }
    Ok(arrays)
}

/// Writes named arrays for `numpy.load`, replacing any old file all at once.
///
/// An array with masked cells is saved with its mask, as `NAME.mask`.
pub fn save_npz(
    path: impl AsRef<Path>,
    arrays: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Array>)>,
    compression: Compression,
) -> Result<()> {
    let arrays: Vec<_> = arrays.into_iter().collect();
    let arrays: Vec<_> = arrays.iter().map(|(name, array)| (name.as_ref(), array.borrow())).collect();
    save(path.as_ref(), |output, is_stream| {
        check_names(&arrays)?;
        match is_stream {
            true => write_members(ZipWriter::new_stream(output), &arrays, compression),
            false => write_members(ZipWriter::new(output), &arrays, compression),
        }
    })
}

fn write_members(
    mut archive: ZipWriter<impl Write + Seek>,
    arrays: &[(&str, &Array)],
    compression: Compression,
) -> Result<()> {
    let method = match compression {
        Compression::None => CompressionMethod::Stored,
        Compression::Deflate => CompressionMethod::Deflated,
    };
    // Like NumPy's, every member is ready to exceed 4 GiB.
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    let mut masks = 0;
    for &(name, array) in arrays {
        let mut add = |suffix: &str, dtype: DType, bytes: &[u8]| {
            archive.start_file(format!("{name}{suffix}{EXTENSION}"), options).map_err(file_error)?;
            npy::write(&mut archive, dtype, array.shape(), bytes)
        };
        let added = array.with_bytes(|bytes, mask| {
            add("", array.dtype(), bytes)?;
            let mask = mask.filter(|mask| mask.contains(&true));
            masks += usize::from(mask.is_some());
            mask.map_or(Ok(()), |mask| add(MASK, DType::Bool, bytemuck::cast_slice(mask)))
        });
        added.flatten().map_err(|cause| cause.within(format_args!("{name:?}")))?;
    }
    archive.set_comment(format!("{MASK_COUNT}{masks}")).map_err(file_error)?;
    archive.finish().map(drop).map_err(file_error)
}

/// Refuses names that would not be read back as they are.
fn check_names(arrays: &[(&str, &Array)]) -> Result<()> {
    let mut names = BTreeSet::new();
    if let Some((name, _)) = arrays.iter().find(|(name, _)| !names.insert(*name)) {
        refuse!(Value, "two arrays are named {name:?}");
    }
    for name in &names {
        if let Some(owner) = name.strip_suffix(MASK).filter(|owner| names.contains(owner)) {
            refuse!(Value, "the name {name:?} is kept for the mask of {owner:?}");
        }
        // Python cuts a member's name at a null.
        if name.contains('\0') {
            refuse!(Value, "the name {name:?} holds a null character");
        }
    }
    Ok(())
}
