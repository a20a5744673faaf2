//! Replacing files all at once.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use raido_runtime::{Replacement, replace_file};

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn fail_to_replace(path: &Path) {
    let outcome = Replacement::of(path).unwrap().write(|output| {
        output.write_all(&[0; 100_000])?;
        Err(io::Error::other("the disk is full"))
    });
    assert_eq!(outcome.unwrap_err().to_string(), "the disk is full");
}

#[test]
fn links_and_permissions_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let [file, near, far] = ["file", "near", "far"].map(|name| folder.path().join(name));
    symlink("file", &near).and_then(|()| symlink(&near, &far)).unwrap();
    replace_file(&far, "first").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    let mut reader = fs::File::open(&file).unwrap();

    replace_file(&far, "second").unwrap();
    assert_eq!((fs::read(&file).unwrap(), mode(&file)), (b"second".into(), 0o640));
    assert_eq!(io::read_to_string(&mut reader).unwrap(), "first");
    Replacement::of_executable(&far).unwrap().finish().unwrap();
    assert_eq!(mode(&file), 0o750);
    assert!(near.is_symlink() && far.is_symlink());
}

#[test]
fn a_failure_leaves_what_was_there() {
    let folder = tempfile::tempdir().unwrap();
    let [old, empty, absent, circle] = ["old", "empty", "absent", "circle"].map(|name| folder.path().join(name));
    fs::write(&old, "old").and_then(|()| fs::write(&empty, "")).and_then(|()| symlink(&circle, &circle)).unwrap();
    [&old, &empty, &absent].into_iter().for_each(|path| fail_to_replace(path));
    assert_eq!([old, empty].map(|path| fs::read_to_string(path).unwrap()), ["old", ""]);
    for (path, code) in [(&*circle, libc::ELOOP), (folder.path(), libc::EISDIR), (&absent.join("a"), libc::ENOENT)] {
        assert_eq!(replace_file(path, "new").unwrap_err().raw_os_error(), Some(code));
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[test]
fn whoever_holds_an_empty_file_or_a_pipe_gets_the_contents() {
    let mut held = tempfile::NamedTempFile::new().unwrap();
    replace_file(held.path(), "saved").unwrap();
    assert_eq!(io::read_to_string(&mut held).unwrap(), "saved");

    let ((mut reader, writer), mut bytes) = (io::pipe().unwrap(), [0; 5]);
    replace_file(Path::new(&format!("/dev/fd/{}", writer.as_raw_fd())), "piped").unwrap();
    reader.read_exact(&mut bytes).unwrap();
    assert_eq!(&bytes, b"piped");
}
