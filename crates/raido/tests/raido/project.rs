//! A scratch folder in which to run the command.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Project {
    folder: tempfile::TempDir,
    variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub bytes: Vec<u8>,
    pub errors: String,
}

impl Project {
    /// Each file is a name and a text.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// A project of one program, `p.fut`.
    pub fn of(text: &str) -> Self {
        Self::with(&[("p.fut", text)])
    }

    pub fn set(mut self, variable: &'static str, value: &str) -> Self {
        self.variables.push((variable, value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// `line` is a command and its arguments, apart by spaces: `raido`, or an executable of the project.
    pub fn run(&self, line: &str, input: impl AsRef<[u8]>) -> Outcome {
        self.run_words(&line.split(' ').collect::<Vec<_>>(), input)
    }

    /// A line for the shell, in which `$0` is `raido`.
    pub fn shell(&self, line: &str) -> Outcome {
        self.run_words(&["/bin/sh", "-c", line, env!("CARGO_BIN_EXE_raido")], "")
    }

    pub fn run_words(&self, words: &[&str], input: impl AsRef<[u8]>) -> Outcome {
        self.write("standard-input", input);
        let program = if words[0] == "raido" { Path::new(env!("CARGO_BIN_EXE_raido")) } else { &self.path(words[0]) };
        let mut command = Command::new(program);
        command.args(&words[1..]).current_dir(&self.folder).stdin(File::open(self.path("standard-input")).unwrap());
        command.env("RAIDO_CACHE", self.path("cache")).env_remove("RAIDO_TARGET").env_remove("RAIDO_THREADS");
        let output = command.envs(self.variables.iter().cloned()).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        let code = output.status.code().unwrap_or_else(|| panic!("{words:?}: {}\n{errors}", output.status));
        Outcome { code, bytes: output.stdout, errors }
    }
}

impl Outcome {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn succeeds(&self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.text(), self.errors);
        self.text()
    }

    /// Checks the exit code, and that each phrase is in what was printed.
    #[track_caller]
    pub fn ends_with(&self, code: i32, phrases: &[&str]) {
        let printed = self.text() + &self.errors;
        assert_eq!(self.code, code, "{printed}");
        phrases.iter().for_each(|phrase| assert!(printed.contains(phrase), "no {phrase:?} in:\n{printed}"));
    }
}
