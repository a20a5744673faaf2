//! The pool, the two sides of an array's cells, and the errors of a device that is missing or forked.

use raido_device::{Api, Cells, Device, Error};

use crate::{is_alone, opencl};

const MIB: usize = 1 << 20;

fn allocate(device: Device, bytes: usize) -> Result<Cells, Error> {
    let cells = Cells::blank(device, bytes);
    cells.upload().map(|()| cells)
}

#[test]
fn dropped_memory_is_reused_until_the_pool_is_trimmed_or_disabled() {
    let Some((device, _turn)) = opencl() else { return };
    device.trim_pool().unwrap();
    drop(allocate(device, MIB - 100).unwrap());
    let (figures, before) = (device.pool_figures().unwrap(), device.counts());
    assert_eq!((figures.used_bytes, figures.free_bytes, figures.free_blocks), (0, MIB, 1));

    let again = allocate(device, MIB).unwrap();
    assert_eq!((device.counts() - before).allocations, 0);
    assert_eq!(device.pool_figures().unwrap().used_bytes, MIB);

    assert!(device.enable_pool(false).unwrap());
    drop(again);
    assert!(!device.enable_pool(true).unwrap());
    assert_eq!(device.pool_figures().unwrap().free_blocks, 0);
}

#[test]
fn a_full_device_empties_the_pool_before_it_gives_up() {
    let Some((device, _turn)) = opencl() else { return };
    device.trim_pool().unwrap();
    device.limit_pool(4 * MIB).unwrap();
    drop(allocate(device, 3 * MIB).unwrap());
    let outcomes = [2 * MIB, 3 * MIB, usize::MAX].map(|bytes| allocate(device, bytes));
    device.limit_pool(device.properties().memory_bytes).unwrap();

    let [fits, too_large, absurd] = outcomes;
    assert!(fits.is_ok() && matches!(absurd, Err(Error::OutOfMemory { .. })));
    let message = too_large.err().unwrap().to_string();
    assert!(message.contains("cannot allocate 3145728 bytes, with 2097152 of 4194304 in use"), "{message}");
}

#[test]
fn single_cells_are_read_from_the_device_until_fetching_all_is_cheaper() {
    let Some((device, _turn)) = opencl() else { return };
    let bytes: Vec<u8> = (0..MIB).map(|at| (at % 251) as u8).collect();
    let (source, cells) = (Cells::from_bytes(device, &bytes).unwrap(), Cells::blank(device, MIB));
    source.upload().unwrap();
    // SAFETY: nothing else has the cells.
    unsafe { cells.copy_from(&source, 0) }.unwrap();

    let before = device.counts();
    for (at, &expected) in bytes.iter().enumerate().step_by(1000) {
        let mut byte = [0];
        cells.read(at, &mut byte).unwrap();
        assert_eq!(byte, [expected]);
        assert!(at > 0 || (device.counts() - before).downloaded_bytes == 1);
    }
    assert!((device.counts() - before).downloads < 20);
}

#[test]
fn a_wrong_name_lists_the_devices() {
    let Some((device, _turn)) = opencl() else { return };
    let message = Device::find(Api::OpenCl, None, Some("abacus")).unwrap_err().to_string();
    assert!(message.contains("no opencl device `abacus`") && message.contains(&device.properties().name), "{message}");
    assert_eq!(Device::find(Api::OpenCl, Some("#0"), Some(&device.properties().name)), Ok(device));
    assert_eq!(Device::named(&device.to_string()), Ok(device));
    assert!(matches!(Device::named("metal"), Err(Error::Setting(_))));
}

#[test]
fn a_missing_device_is_named() {
    let no_vendors = tempfile::tempdir().unwrap();
    if is_alone("memory::a_missing_device_is_named", |command| {
        command
            .env("OCL_ICD_VENDORS", no_vendors.path())
            .env_remove("OCL_ICD_FILENAMES")
            .env("CUDA_VISIBLE_DEVICES", "")
    }) {
        for (name, word) in [("opencl", "OpenCL"), ("cuda", "NVIDIA driver")] {
            assert!(matches!(Device::named(name), Err(Error::Missing(message)) if message.contains(word)));
        }
    }
}

#[test]
fn the_child_of_a_fork_gets_an_error() {
    let Some((device, _turn)) = opencl() else { return };
    let (cells, mut status) = (allocate(device, 64).unwrap(), 0);
    // SAFETY: the child takes no lock that another thread may hold, and leaves without running destructors.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let errors = [cells.read(0, &mut [0]), device.synchronise(), Device::named("opencl").map(drop)];
            drop(cells);
            libc::_exit(errors.iter().any(|outcome| *outcome != Err(Error::Forked)).into());
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!((status, device.synchronise()), (0, Ok(())));
}
