//! The C program that uses the whole API, with the GPU back ends' libraries.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use std::path::Path;
use std::process::{Command, Output};

use raido::device::Api;
use raido::{CLibrary, Device, Options, Source, SourceOptions};

const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../raido/tests/clients");

/// Builds `./client` in the folder.
fn build_client(api: Api, folder: &Path) {
    let write = || {
        let source = Source::load(&Path::new(CLIENT).join("whole_api.fut"), &SourceOptions::default())?;
        let options = Options { gpu: Some(api), ..Options::from_environment()? };
        CLibrary::new(source.program, &source.exports, &options)?.write(&folder.join("whole_api"))
    };
    raido::with_large_stack(write).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args("-std=c99 -Wall -Wextra -pedantic -Werror -I. -o client whole_api.c".split(' '));
    compiler.arg(Path::new(CLIENT).join("use_whole_api.c")).args(["-lm", "-pthread"]);
    assert!(compiler.current_dir(folder).status().unwrap().success());
}

/// The path that Cargo sets may lead to an older build of our library, so this one leads beside the test.
fn client(folder: &Path) -> Command {
    let mut client = Command::new(folder.join("client"));
    client.env("LD_LIBRARY_PATH", std::env::current_exe().unwrap().parent().unwrap());
    client
}

fn errors(output: Output) -> String {
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_whole_api_works_on_opencl() {
    let Ok(_) = Device::named("opencl").inspect_err(|cause| eprintln!("skipped: {cause}")) else { return };
    let folder = tempfile::tempdir().unwrap();
    build_client(Api::OpenCl, folder.path());
    let output = client(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", errors(output));
    let output = client(folder.path()).env("FURTHER_OPTION", "--absent").output().unwrap();
    assert!(!output.status.success(), "the kernels' compiler is not given the option");
}

#[test]
fn a_context_says_that_the_driver_or_this_library_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    build_client(Api::Cuda, folder.path());
    let mut client = client(folder.path());
    assert!(errors(client.env("CUDA_VISIBLE_DEVICES", "").output().unwrap()).contains("NVIDIA driver"));
    assert!(errors(client.env_remove("LD_LIBRARY_PATH").output().unwrap()).contains("libraido_clib_gpu.so"));
}
