//! The flags by which a tool hands options to the compiler and to the program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, Parser};
use raido::Error;
use serde::{Deserialize, Serialize};

use super::{CompilerFlags, InstanceFlags};

#[derive(Args, Serialize, Deserialize)]
pub struct PassFlags {
    /// Give this option to each program, such as --num-threads=7
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pass_option: Vec<String>,
    /// Give this option to the compiler, such as --safe
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pass_compiler_option: Vec<String>,
    /// Accepted and ignored: this very command is the compiler
    #[arg(long, value_name = "PROGRAM", hide = true)]
    futhark: Option<String>,
    /// Accepted and ignored: there is one cache for all programs
    #[arg(long, value_name = "EXTENSION", hide = true)]
    cache_extension: Option<String>,
}

/// What those options may hold.
#[derive(Parser)]
#[command(name = "--pass-option", no_binary_name = true, args_override_self = true)]
pub struct Passed {
    #[command(flatten)]
    pub instance: InstanceFlags,
    #[command(flatten)]
    pub compiler: CompilerFlags,
}

impl PassFlags {
    pub fn parse(&self) -> Result<Passed, Error> {
        Passed::try_parse_from(self.pass_option.iter().chain(&self.pass_compiler_option)).map_err(|message| {
            let message = message.to_string();
            let reason = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
            Error::Usage(format!("in the options to pass on: {reason}"))
        })
    }
}

/// The flags that name the tuning file beside each program.
#[derive(Args, Serialize, Deserialize)]
pub struct TuningFlags {
    /// Set the tuning parameters of PROGRAM.fut from PROGRAM.fut.EXTENSION
    #[arg(long, value_name = "EXTENSION", default_value = "tuning")]
    tuning: String,
    /// Read no tuning files
    #[arg(long)]
    no_tuning: bool,
}

impl TuningFlags {
    /// Passes the program's tuning file on, if it has one and no option names another.
    pub fn apply(&self, program: &Path, passed: &mut Passed) {
        let file = PathBuf::from(OsString::from_iter([program.as_os_str(), ".".as_ref(), self.tuning.as_ref()]));
        if !self.no_tuning && file.exists() {
            passed.instance.tuning.get_or_insert(file);
        }
    }
}
