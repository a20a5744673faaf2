//! The GPU back ends without a GPU, and the bundle for a machine that has one.
//!
//! PoCL runs the OpenCL kernels on the processor, Oclgrind simulates them and finds their races, and NVRTC compiles
//! the CUDA text of every kernel that either has launched.

use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;

use crate::folders::{copy, fresh_folder, root, target_folder};
use crate::steps::{Steps, command};
use crate::{rust, venv};

const SOURCES: &str = "benchmarks/gpu";
const MOST_BUNDLE_BYTES: u64 = 50_000_000;

/// Where NVIDIA's wheel goes. `.cargo/config.toml` names its libraries' folder to whatever cargo runs.
const NVRTC: &str = "target/nvrtc";
const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt.so";

/// A way of running kernels here.
struct Setup {
    is_simulated: bool,
    group_size: usize,
    /// So few that small arrays reach the strategies for large ones.
    threads: usize,
    /// What `raido test` is given without `--full`.
    programs: &'static str,
    /// Parts of the names of the array tests that it runs without `--full`.
    array_tests: &'static str,
}

const SETUPS: [Setup; 3] = [
    Setup {
        is_simulated: false,
        group_size: 256,
        threads: 4096,
        programs: "tests/language --shard=1/3",
        array_tests: "elementwise::floats elementwise::integers views::gathering_views vectors_and_empty_axes",
    },
    Setup {
        is_simulated: false,
        group_size: 16,
        threads: 64,
        programs: "tests/language --shard=2/3",
        array_tests: "masked_cells_are_skipped nans_propagate histograms_agree the_stream_is_philox",
    },
    Setup {
        is_simulated: true,
        group_size: 64,
        threads: 256,
        programs: "tests/language/filters.fut tests/language/flatmaps.fut tests/language/index_errors.fut \
                   tests/language/maps.fut tests/language/reductions.fut tests/language/scatters.fut \
                   tests/ad/maps.fut tests/ad/reductions.fut",
        array_tests: "assignment::a_ assignment::views_ assignment::joins_ compiled_chains compiled_formulas \
                      every_operation_runs gradients:: scatters_combine joint_histograms extreme_values \
                      complex_numbers_and_several_keys distinct_values gaps_are_filled every_type_multiplies \
                      layers_stay_on_a_device types_empty_axes views::strided_views a_repeated_stencil",
    },
];

/// The array tests of the CPU's tiers, loops and order of summing, and those that choose their own device.
const NOT_FOR_DEVICES: &str = "tiers:: devices:: sums_do_not_depend long_sums_stay_accurate scans_go_along_any_axis \
                               a_summed_stencil_is_one_pass";

pub fn install_nvrtc(steps: &mut Steps) -> bool {
    let line = format!("{} --requirement {SOURCES}/requirements.txt --target {NVRTC}", venv::PIP_INSTALL);
    root().join(NVRTC).exists()
        || venv::for_tests(steps).is_some_and(|python| steps.run(&line, &mut venv::module(&python, &line)))
}

/// Writes the folder that is carried to a machine with a GPU.
pub fn bundle(steps: &mut Steps) {
    let folder = root().join("dist/raido-gpu");
    if gather(steps, &folder, true).is_some() {
        println!("On the GPU's machine, run gpu_report.py in a copy of {}.", folder.display());
    }
}

fn gather(steps: &mut Steps, folder: &Path, optimised: bool) -> Option<()> {
    let programs = rust::build_programs(steps, optimised)?;
    steps.attempt("gather the GPU bundle", || {
        fresh_folder(folder)?;
        let mut bytes = copy(&root().join("tests"), &folder.join("tests"), &[])?;
        for part in ["gpu_report.py", "reporting"] {
            bytes += copy(&root().join(SOURCES).join(part), &folder.join(part), &[])?;
        }
        for program in ["raido", "bench-gpu"] {
            bytes += copy(&programs.join(program), &folder.join(program), &[])?;
        }
        let is_too_large = optimised && bytes > MOST_BUNDLE_BYTES;
        if is_too_large { Err(io::Error::other(format!("its {bytes} bytes are too many"))) } else { Ok(()) }
    })
}

pub fn test(steps: &mut Steps, full: bool) {
    let (bundle, kernels) = (target_folder().join("gpu-bundle"), target_folder().join("gpu-kernels"));
    if gather(steps, &bundle, full).is_none()
        || steps.attempt("forget the kernels", || fresh_folder(&kernels)).is_none()
    {
        return;
    }
    let bundled = |program: &str| Command::new(bundle.join(program));
    for setup in &SETUPS {
        // The simulator is too slow for more than its sample, and is not safe for threads.
        let is_whole = full && !setup.is_simulated;
        let (programs, filters) = if is_whole { ("tests", "") } else { (setup.programs, setup.array_tests) };
        let mut raido = bundled("raido");
        raido.args(["test", "--backend=opencl", "--verify"]).args(programs.split_whitespace());
        setup.run(steps, "the language's tests", &mut raido, &kernels, full);

        let mut tests = command("cargo test --locked --workspace --all-features --test array --");
        tests.args(filters.split_whitespace()).args(NOT_FOR_DEVICES.split(' ').flat_map(|name| ["--skip", name]));
        tests.args(setup.is_simulated.then_some("--test-threads=1"));
        setup.run(steps, "the array tests", tests.env("RAIDO_DEVICE", "opencl"), &kernels, full);
    }
    // The oldest architecture has the fewest instructions. The bundle's own kernels are compiled for both in any case.
    let architectures: &[&str] = if full { &["75", "90"] } else { &["75"] };
    let title = format!("NVRTC, for sm_{}, on every kernel that has run", architectures.join(" and sm_"));
    steps.run(&title, bundled("bench-gpu").arg("inspect").arg(&kernels).args(architectures).arg("--count"));

    let mut report = command("python3 -B");
    report.arg(bundle.join("gpu_report.py")).arg("--out").arg(target_folder().join("gpu-results"));
    report.args("--device opencl --side 512 --repeats 2 --seconds 7200".split(' '));
    report.args((!full).then_some("--quick"));
    steps.run("the GPU bundle on OpenCL, with its kernels' loads and spills", with_pocl(&mut report, full));
}

/// PoCL builds a kernel four times as fast if it does not optimise it.
pub fn with_pocl(command: &mut Command, full: bool) -> &mut Command {
    // Raido's cache does not know of that option, so each form has a folder.
    let cache = target_folder().join(if full { "gpu-cache-optimised" } else { "gpu-cache" });
    command.env("POCL_CACHE_DIR", cache.join("pocl")).env("RAIDO_CACHE", cache.join("raido"));
    command.envs((!full).then_some(("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")))
}

impl Setup {
    /// The text of each kernel that the command launches goes to `kernels`.
    fn run(&self, steps: &mut Steps, title: &str, command: &mut Command, kernels: &Path, full: bool) {
        let driver = if self.is_simulated { "Oclgrind" } else { "PoCL" };
        let title = format!("{title}, on {driver} in groups of {}", self.group_size);
        command
            .env("RAIDO_GPU_GROUP_SIZE", self.group_size.to_string())
            .env("RAIDO_GPU_THREADS", self.threads.to_string());
        with_pocl(command.env("RAIDO_GPU_DUMP", kernels), full);
        if self.is_simulated {
            simulate(steps, &title, command);
        } else {
            steps.run(&title, command);
        }
    }
}

/// Runs a command as `oclgrind --data-races` does, and fails at any complaint, which Oclgrind itself only logs.
fn simulate(steps: &mut Steps, title: &str, command: &mut Command) {
    let Some((mut complaints, log)) = steps.attempt("make a pipe for Oclgrind's log", io::pipe) else { return };
    // Each process opens the log afresh, which would empty a file.
    command.env("OCLGRIND_LOG", format!("/proc/{}/fd/{}", std::process::id(), log.as_raw_fd()));
    command.env("OPENCL_DYLIB_PATH", OCLGRIND).env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_MAX_ERRORS", "3");
    command.env("OCLGRIND_NUM_THREADS", "1");
    // The definition makes the one benign race, on whether a kernel has failed, an atomic read.
    // Optimising would bring in instructions that the simulator lacks.
    command.env("OCLGRIND_BUILD_OPTIONS", "-DRAIDO_RACE_CHECK -cl-opt-disable").env("RAIDO_CACHE", "none");
    let reader = std::thread::spawn(move || {
        let mut text = String::new();
        complaints.read_to_string(&mut text).map(|_| text)
    });
    steps.run(title, command);
    drop(log);
    steps.attempt(&format!("satisfy Oclgrind in {title}"), || {
        match reader.join().expect("reading does not panic")? {
            text if text.trim().is_empty() => Ok(()),
            text => Err(io::Error::other(text)),
        }
    });
}
