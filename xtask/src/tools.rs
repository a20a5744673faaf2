//! What the tasks need besides Rust, and installing it: Debian's packages, and conda-forge's for other versions.

use std::io;
use std::path::{Path, PathBuf};

use crate::steps::{Steps, command, works};

/// A command that works where the tool is installed, and the tool's Debian packages.
pub type Tool = (&'static str, &'static str);

pub const GCC: Tool = ("gcc --version", "gcc libc6-dev");
pub const GIT: Tool = ("git --version", "git");
pub const PYTHON: Tool = ("python3 -m ensurepip --version", "python3-venv");
pub const RUBY: Tool = ("ruby -e exit(File.exist?(RbConfig::CONFIG['rubyhdrdir']+'/ruby.h'))", "ruby ruby-dev");
pub const TIME: Tool = ("time --version", "time");

/// For building the workspace, which includes the gem's extension.
pub const WORKSPACE: [Tool; 3] =
    [GCC, RUBY, ("ruby -e exit(Dir['/usr/lib/{llvm*/lib/,*/,}libclang*.so*'].any?)", "libclang-dev")];

/// For running the tests.
pub const TESTS: [Tool; 9] = [
    GIT,
    PYTHON,
    TIME,
    ("clang --version", "clang"),
    ("rubocop --version", "rubocop"),
    ("valgrind --version", "valgrind"),
    ("python3-config --includes", "python3-dev"),
    ("test -e /etc/OpenCL/vendors/pocl.icd", "pocl-opencl-icd ocl-icd-libopencl1"),
    ("oclgrind --version", "oclgrind"),
];

/// Installs those that are missing, all at once.
pub fn install(steps: &mut Steps, tools: &[Tool]) -> bool {
    let missing: Vec<_> = tools.iter().filter(|(probe, _)| !works(probe)).map(|&(_, packages)| packages).collect();
    if missing.is_empty() {
        return true;
    }
    let packages = missing.join(" ");
    let sudo = if command("id -u").output().is_ok_and(|user| user.stdout.trim_ascii() == b"0") { "" } else { "sudo " };
    let apt = format!("{sudo}env DEBIAN_FRONTEND=noninteractive apt-get");
    let is_installed = works("apt-get --version")
        && (sudo.is_empty() || works("sudo --version"))
        && steps.run_line(&format!("{apt} update"))
        && steps.run_line(&format!("{apt} install --yes --no-install-recommends {packages}"));
    let advice = format!("as root on Debian, run `apt-get install {packages}`, and then try again");
    steps.attempt("install the tools", || is_installed.then_some(()).ok_or(io::Error::other(advice))).is_some()
}

/// Installs conda-forge's `packages` under `prefix`, and gives their folder of programs.
pub fn from_conda_forge(steps: &mut Steps, packages: &str, prefix: &Path) -> Option<PathBuf> {
    let (programs, line) = (prefix.join("bin"), format!("micromamba create --yes --channel conda-forge {packages}"));
    if !programs.exists() && !works("micromamba --version") {
        steps.skip(&format!("what needs {packages}: micromamba, which installs it, is absent"));
        return None;
    }
    (programs.exists() || steps.run(&line, command(&line).arg("--prefix").arg(prefix))).then_some(programs)
}
