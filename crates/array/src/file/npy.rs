//! `.npy`: one array, as a header and then its cells.

use std::io::{Read, Seek, SeekFrom, Take, Write};
use std::path::Path;

use super::header::{Header, describe};
use super::{file_error, load, save};
use crate::error::refuse;
use crate::{Array, DType, Result};

impl Array {
    /// Reads a file that `numpy.save` or [`Self::save_npy`] has written.
    ///
    /// The cells are booleans or numbers, in either byte order. A column-major file gives a transposed view.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), read_whole)
    }

    /// Reads the next array of a stream that may hold several, and stops at that array's end.
    pub fn read_npy(input: &mut (impl Read + Seek)) -> Result<Self> {
        let start = input.stream_position().map_err(file_error)?;
        let end = input.seek(SeekFrom::End(0)).map_err(file_error)?;
        input.seek(SeekFrom::Start(start)).map_err(file_error)?;
        read(&mut input.take(end.saturating_sub(start))).map_err(|cause| cause.within("cannot read the stream"))
    }

    /// Writes a file for `numpy.load`, which replaces any old one all at once.
    ///
    /// The format has no masks, so a masked cell is an error: [`save_npz`](crate::save_npz) keeps them.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), |output, _| self.write_npy(output))
    }

    /// The same to a stream.
    pub fn write_npy(&self, output: &mut impl Write) -> Result<()> {
        self.with_bytes(|bytes, mask| {
            if mask.is_some_and(|mask| mask.contains(&true)) {
                refuse!(Value, "the array has masked cells, which .npy cannot hold: use `filled`, or `save_npz`");
            }
            write(output, self.dtype(), self.shape(), bytes)
        })?
    }
}

pub(super) fn write(output: &mut impl Write, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<()> {
    output.write_all(&describe(dtype, shape)?).and_then(|()| output.write_all(bytes)).map_err(file_error)
}

/// Reads `length` bytes that are one array and nothing more.
pub(super) fn read_whole(input: impl Read, length: u64) -> Result<Array> {
    let mut input = input.take(length);
    let array = read(&mut input)?;
    // Reading to the end is also what makes an archive test its checksum.
    if input.into_inner().read(&mut [0]).map_err(file_error)? > 0 {
        refuse!(File, "more follows the array: it is damaged, or holds several, which `read_npy` takes in turn");
    }
    Ok(array)
}

/// Nothing is allocated for cells that lie beyond the input's limit.
fn read(input: &mut Take<impl Read>) -> Result<Array> {
    let Header { dtype, is_swapped, is_column_major, mut shape } = Header::read(input)?;
    let left = input.limit();
    if raido_runtime::Array::size_of(dtype.bytes(), &shape).is_none_or(|size| size as u64 > left) {
        refuse!(File, "its header claims {dtype} cells of shape {shape:?}, but only {left} bytes follow");
    }
    if is_column_major {
        shape.reverse();
    }
    let stored = Array::build_bytes(dtype, shape, |bytes| {
        input.read_exact(bytes).map_err(file_error)?;
        if is_swapped {
            bytes.chunks_exact_mut(dtype.part().bytes()).for_each(<[u8]>::reverse);
        }
        Ok(())
    })?;
    if is_column_major { stored.transpose() } else { Ok(stored) }
}
