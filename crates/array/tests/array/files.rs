//! `.npy` and `.npz`: samples that NumPy has written, round trips, and damage.

use std::fs::{self, Permissions};
use std::io::Cursor;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use raido_array::{Array, Compression, DType, ErrorKind, Result, load_npz, save_npz};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/numpy/samples").join(name)
}

fn show(array: &Array) -> String {
    format!("{:?} {} {}", array.shape(), array.dtype(), array.flatten().unwrap())
}

fn show_archive(path: impl AsRef<Path>) -> Result<Vec<String>> {
    Ok(load_npz(path)?.iter().map(|(name, array)| format!("{name}: {}", show(array))).collect())
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, phrase: &str) {
    let message = outcome.err().expect("it should be refused").to_string();
    assert!(message.contains(phrase), "{message}");
}

#[test]
fn what_numpy_writes_is_read() -> Result<()> {
    for (name, dtype) in [("column_major_big_endian.npy", "i32"), ("version_2.npy", "u16"), ("version_3.npy", "u16")] {
        assert_eq!(show(&Array::load_npy(sample(name))?), format!("[2, 3] {dtype} [0, 1, 2, 3, 4, 5]"));
    }
    let expected =
        ["arr_0: [2] bool [true, false]", "empty: [0, 3] f32 []", "größe: [2] complex64 [1.0+2.0i, -0.0-3.0i]"];
    for name in ["stored.npz", "compressed.npz"] {
        assert_eq!(show_archive(sample(name))?, [&expected[..], &["scalar: [] f16 [1.5]"]].concat());
    }
    assert_eq!(show_archive(sample("zip64.npz"))?, ["first: [] i8 [1]", "second: [] i8 [2]"]);
    assert_refused(Array::load_npy(sample("records.npy")), "records.npy: its cells are records");
    assert_refused(Array::load_npy(sample("strings.npy")), "\"<U1\"");
    assert_refused(Array::load_npy(sample("stored.npz")), "does not start as a .npy file");
    assert_refused(Array::load_npy(sample("absent.npy")), "absent.npy");
    assert_refused(load_npz(sample("")), "not a regular file");
    Ok(())
}

#[test]
fn every_type_and_view_comes_back_from_a_stream() -> Result<()> {
    let views = Array::arange(6)?.reshape([2, 3])?.transpose()?;
    let types = DType::ALL.into_iter().filter(|&dtype| dtype != DType::BF16);
    let mut arrays = types.map(|dtype| views.cast(dtype)).collect::<Result<Vec<_>>>()?;
    arrays.extend([Array::full(DType::F64, [], 2.5)?, Array::zeros(DType::U8, [3, 0])?]);
    let mut stream = Cursor::new(Vec::new());
    arrays.iter().try_for_each(|array| array.write_npy(&mut stream))?;
    stream.set_position(0);
    for array in &arrays {
        assert_eq!(show(&Array::read_npy(&mut stream)?), show(array));
    }
    assert_refused(views.cast(DType::BF16)?.write_npy(&mut stream), "no type for bf16");
    Ok(())
}

#[test]
fn masks_are_kept_or_refused() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, gaps) = (folder.path().join("gaps"), Array::from_options(&[Some(1u8), None], [2])?);
    for compression in [Compression::None, Compression::Deflate] {
        save_npz(&path, [("a", &gaps.flip(0)?), ("b.mask", &gaps)], compression)?;
        assert_eq!(show_archive(&path)?, ["a: [2] u8 [_, 1]", "b.mask: [2] u8 [1, _]"]);
    }
    assert_refused(gaps.save_npy(&path), "masked cells");
    assert_refused(save_npz(&path, [("a", &gaps), ("a.mask", &gaps)], Compression::None), "kept for the mask");
    assert_refused(save_npz(&path, [("a", &gaps), ("a", &gaps)], Compression::None), "two arrays");
    assert_eq!((load_npz(&path)?.len(), fs::read_dir(&folder).unwrap().count()), (2, 1));
    Ok(())
}

#[test]
fn saving_follows_a_link_and_keeps_permissions() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    Array::arange(2)?.save_npy(&link)?;
    assert_eq!(show(&Array::load_npy(&file)?), "[2] i64 [0, 1]");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_refused(Array::arange(2)?.save_npy(&folder), "Is a directory");
    assert_refused(Array::arange(2)?.save_npy(folder.path().join("absent/file")), "cannot write");
    Ok(())
}

#[test]
fn headers_that_claim_too_much_are_refused() {
    let read = |shape: &str| {
        let text = format!("{{'descr': '|b1', 'fortran_order': False, 'shape': {shape}}}");
        let bytes = [b"\x93NUMPY\x01\0", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), &[0, 7]].concat();
        Array::read_npy(&mut Cursor::new(bytes))
    };
    assert_eq!(show(&read("(1L, 2L)").unwrap()), "[1, 2] bool [false, true]");
    for shape in ["(3,)", "(1000000000000,)", "(4294967296, 4294967296)"] {
        assert_refused(read(shape), "only 2 bytes follow");
    }
    for shape in ["(-1,)", "(1,,)", "(99999999999999999999,)", "None", &"(".repeat(9000)] {
        assert_refused(read(shape), "`shape`");
    }
    assert_eq!(read(&format!("({})", "1,".repeat(17))).unwrap_err().kind(), ErrorKind::Limit);
    assert_refused(Array::read_npy(&mut Cursor::new(b"\x93NUMPY\x02\0\xff\xff\xff\xff")), "4294967295 bytes");
    assert_refused(Array::read_npy(&mut Cursor::new(b"\x93NUMPY\x04\0")), "version 4.0");
}

#[test]
fn files_of_the_wrong_length_are_refused() {
    let (file, bytes) = (tempfile::NamedTempFile::new().unwrap(), fs::read(sample("version_2.npy")).unwrap());
    for length in (0..bytes.len() + 2).filter(|&length| length != bytes.len()) {
        fs::write(&file, bytes.iter().copied().chain([0]).take(length).collect::<Vec<_>>()).unwrap();
        assert_eq!(Array::load_npy(&file).unwrap_err().kind(), ErrorKind::File, "{length}");
    }
}

#[test]
fn a_damaged_archive_never_gives_wrong_cells() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let gaps = Array::from_options(&[Some(1.5), None, Some(3.0)], [3])?;
    for compression in [Compression::None, Compression::Deflate] {
        save_npz(&file, [("gaps", &gaps)], compression)?;
        let (bytes, expected) = (fs::read(&file).unwrap(), show_archive(&file)?);
        for (at, flip) in (0..bytes.len()).flat_map(|at| [(at, 0x01), (at, 0x02), (at, 0x40)]) {
            let mut damaged = bytes.clone();
            damaged[at] ^= flip;
            fs::write(&file, damaged).unwrap();
            if let Ok(arrays) = show_archive(&file) {
                assert_eq!(arrays, expected, "byte {at} of {}, {compression:?}", bytes.len());
            }
        }
    }
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_converts_both_ways() -> Result<()> {
    let theirs = ndarray::array![[1, 2, 3], [4, 5, 6]].slice_move(ndarray::s![..;-1, 1..]);
    let (first, expected) = (theirs.as_ptr(), theirs.clone().into_dyn());
    let ours = Array::try_from(theirs)?;
    assert_eq!(ours.with_strided(|cell: *const i32, _| cell)?, first);
    assert_eq!(ours.to_ndarray::<i32>()?, expected);
    assert_eq!(ours.with_ndarray(|view: ndarray::ArrayViewD<i32>| view[[1, 0]])?, 2);
    ours.mask()?.set([0, 0], true)?;
    assert_refused(ours.to_ndarray::<i32>(), "masked");
    Ok(())
}
