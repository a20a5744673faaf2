//! Runs the examples of README.md and docs/. A fenced block that nothing here can run fails the test.
//!
//! Each page has a folder of its own, which starts with the files of `xtask/manual/` that the examples take for granted.
//!
//! | Language | What is done with its blocks |
//! |---|---|
//! | `c` | It is saved as `main.c`, for the page's commands to compile |
//! | `futhark`, `ir` | Each goes to `raido test`, or to `raido check` |
//! | `sh` | Each is a script for bash |
//! | `console` | Each `$` line has to print the lines that follow it, or to succeed if none do |
//! | `ruby`, `python` | Together they are one script. In Ruby, a line that ends in `# => TEXT` has to be inspected as TEXT |
//! | `rust` | They are the doctests of the `raido` crate, which has to include the page |
//! | `text`, `json` | Nothing: they are diagrams and output |

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use crate::folders::{copy, fresh_folder, root, target_folder};
use crate::steps::{Steps, command, path_with};
use crate::{gpu, python, ruby, venv};

/// The starts of the command lines that other parts of the tests stand for.
const RUN_ELSEWHERE: [&str; 13] = [
    "cargo xtask test",
    "cargo test -p",
    "RAIDO_TEST_FULL=1 cargo test -p",
    "cargo build --release --package raido-clib-gpu",
    // `crates/fuzz/tests`, with fewer trials.
    "cargo run --release -p raido-fuzz",
    // `bench.rs`.
    "cargo xtask bench",
    // `gpu.rs`.
    "pip install 'nvidia-cuda-nvrtc",
    "export RAIDO_CUDA_LIBRARIES=",
    "python3 raido-gpu/gpu_report.py",
    // `installs.rs`.
    "cargo xtask dist",
    "gem install --local",
    "pip install .",
    "pip install git+",
];

/// What the manual says, and what runs in its place: the build that exists, and PoCL for an NVIDIA card.
const STAND_INS: [(&str, &str); 6] = [
    ("cargo run --release -- ", "raido "),
    ("sudo apt-get install", "apt-get --simulate install"),
    ("raido cuda ", "raido opencl "),
    ("\nruby -rraido/cumo", "\nRAIDO_DEVICE=opencl ruby -rraido/cumo"),
    ("(:cuda)", "(:opencl)"),
    ("\"cuda:0\"", "\"opencl:0\""),
];

/// A new example must not install or build anything by being tested.
const SHELL_PRELUDE: &str = "set -e -o pipefail; exec 2>&1
for tool in cargo gem pip sudo; do eval \"$tool() { echo $tool needs an entry in xtask/src/manual.rs; false; }\"; done";

/// A remark may follow the value.
const RUBY_PRELUDE: &str = "def shows(value, text) = \"#{text}, \".start_with?(\"#{value.inspect}, \") || \
                            abort(\"the manual shows #{text}, but the value is #{value.inspect}\")";

/// The environment variables under which `raido`, `ruby` and `python` are those to be tried.
type Setting = [(&'static str, OsString)];

/// Tries every page on the dev build.
pub fn test(steps: &mut Steps) -> Option<()> {
    let (python, package, extension) = (venv::for_tests(steps)?, python::build(steps)?, ruby::build(steps)?);
    let setting = [
        ("PATH", path_with(&[&target_folder().join("debug"), python.parent()?])),
        ("PYTHONPATH", package.into()),
        ("RUBYLIB", format!("{}:{}", extension.display(), root().join("ruby/lib").display()).into()),
    ];
    let pages = steps.attempt("list the manual's pages", list_pages)?;
    try_pages(steps, &pages.iter().map(String::as_str).collect::<Vec<_>>(), &setting, &target_folder().join("manual"));
    steps.attempt("find one package for the README's `cargo run`", || {
        let members = command("cargo tree --locked --depth 0").current_dir(root()).output()?.stdout;
        let members = String::from_utf8_lossy(&members);
        (members.lines().count() == 1).then_some(()).ok_or_else(|| io::Error::other(members.into_owned()))
    })
}

fn list_pages() -> io::Result<Vec<String>> {
    let mut pages = vec!["README.md".to_owned()];
    for entry in fs::read_dir(root().join("docs"))? {
        pages.push(format!("docs/{}", entry?.file_name().display()));
    }
    pages.retain(|page| page.ends_with(".md"));
    pages.sort();
    Ok(pages)
}

/// `folder` is emptied for each page.
pub fn try_pages(steps: &mut Steps, pages: &[&str], setting: &Setting, folder: &Path) {
    for page in pages {
        let blocks = steps.attempt(&format!("read {page}"), || fs::read_to_string(root().join(page)).map(blocks_of));
        if let Some(blocks) = blocks.filter(|blocks| !blocks.is_empty()) {
            steps.time(&format!("the examples of {page}"), || Session { page, setting, folder }.run(&blocks));
        }
    }
}

struct Block {
    language: String,
    text: String,
}

fn blocks_of(page: String) -> Vec<Block> {
    let page = STAND_INS.iter().fold(page, |page, (written, run)| page.replace(written, run));
    let is_fence = |line: &&str| line.trim_start().starts_with("```");
    let is_run_here = |line: &&str| !RUN_ELSEWHERE.iter().any(|start| line.trim_start_matches("$ ").starts_with(start));
    let (mut lines, mut blocks) = (page.lines(), Vec::new());
    while let Some(fence) = lines.find(is_fence) {
        let language = fence.trim().trim_start_matches('`').split(',').next().unwrap_or_default().to_owned();
        let body = lines.by_ref().take_while(|line| !is_fence(line)).filter(is_run_here);
        blocks.push(Block { language, text: body.flat_map(|line| [line, "\n"]).collect() });
    }
    blocks
}

struct Session<'a> {
    page: &'a str,
    setting: &'a Setting,
    folder: &'a Path,
}

impl Session<'_> {
    fn run(&self, blocks: &[Block]) -> io::Result<()> {
        let all_in = |language: &str| -> String {
            blocks.iter().filter(|block| block.language == language).map(|block| block.text.as_str()).collect()
        };
        fresh_folder(self.folder)?;
        copy(&root().join("xtask/manual"), self.folder, &[])?;
        copy(&root().join("examples"), &self.folder.join("examples"), &[])?;
        fs::write(self.folder.join("main.c"), all_in("c"))?;
        for Block { language, text } in blocks {
            match language.as_str() {
                "futhark" => self.run_file("raido test", "example.fut", text)?,
                "ir" => self.run_file("raido check", "example.ir", text)?,
                "sh" => self.expect(text, "")?,
                "console" => self.converse(text)?,
                "c" if (all_in("sh") + &all_in("console")).contains("main.c") => {}
                "rust" => self.check_doctests()?,
                "ruby" | "python" | "text" | "json" => {}
                _ => return Err(io::Error::other(format!("nothing runs this block of {language:?}:\n{text}"))),
            }
        }
        let ruby: String = all_in("ruby").lines().map(with_value_checked).collect();
        if !ruby.is_empty() {
            self.run_file("ruby", "example.rb", &format!("{RUBY_PRELUDE}\n{ruby}"))?;
        }
        match all_in("python") {
            python if python.is_empty() => Ok(()),
            python => self.run_file("python", "example.py", &python),
        }
    }

    fn check_doctests(&self) -> io::Result<()> {
        let library = "crates/raido/src/lib.rs";
        let is_included = fs::read_to_string(root().join(library))?.contains(&format!("/{}\")]", self.page));
        is_included.then_some(()).ok_or_else(|| io::Error::other(format!("{library} does not include this page")))
    }

    fn run_file(&self, runner: &str, name: &str, text: &str) -> io::Result<()> {
        fs::write(self.folder.join(name), text)?;
        self.expect(&format!("{runner} {name}"), "")
    }

    fn converse(&self, transcript: &str) -> io::Result<()> {
        format!("\n{transcript}").split("\n$ ").skip(1).try_for_each(|exchange| {
            let (line, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
            self.expect(line, shown.trim_end())
        })
    }

    /// The script has to print `shown`, or if that is empty to succeed.
    fn expect(&self, script: &str, shown: &str) -> io::Result<()> {
        let mut bash = Command::new("bash");
        bash.arg("-c").arg(format!("{SHELL_PRELUDE}\n{script}")).current_dir(self.folder).stdin(Stdio::null());
        let Output { status, stdout, .. } = gpu::with_pocl(&mut bash, false).envs(self.setting.to_vec()).output()?;
        let printed = String::from_utf8_lossy(&stdout);
        let is_as_shown = if shown.is_empty() { status.success() } else { printed.trim_end() == shown };
        if is_as_shown {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "$ {}\nThe manual shows {shown:?}. With {status}, it printed:\n{printed}",
            script.trim()
        )))
    }
}

fn with_value_checked(line: &str) -> String {
    match line.split_once(" # => ") {
        Some((code, value)) => format!("shows(({code}), '{}')\n", value.replace('\\', "\\\\").replace('\'', "\\'")),
        None => format!("{line}\n"),
    }
}
