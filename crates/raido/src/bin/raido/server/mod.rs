//! Server executables: Futhark's line protocol on standard input and output. This file holds the framing.

mod commands;
mod variables;

use std::io::{self, BufRead};
use std::path::Path;

use clap::Parser;
use raido::{Error, Exports, Object};

use crate::flags::InstanceFlags;
use crate::streams::{note, print};
use commands::Session;

/// Serves the Futhark program that is compiled into this file: it reads commands on standard input, one to a line.
#[derive(Parser)]
#[command(name = "server", args_override_self = true, after_help = commands::SUMMARY)]
pub struct Server {
    #[command(flatten)]
    instance: InstanceFlags,
}

impl Server {
    pub fn execute(&self, object: &Object, exports: &Exports) -> Result<(), Error> {
        if self.instance.print_listings(object.interface(), object.gpu())? {
            return Ok(());
        }
        let mut session = Session::new(object, exports, &self.instance)?;
        let echoes = std::env::var_os("FUTHARK_COMPILER_DEBUGGING").is_some_and(|level| level == "1");
        raido::release_executable_pages();
        print("%%% OK\n")?;
        for line in io::stdin().lock().split(b'\n') {
            let line = line.map_err(Error::reading(Path::new("the standard input")))?;
            if echoes {
                note(format_args!("> {}", String::from_utf8_lossy(&line)));
            }
            let reply = match words(&line).and_then(|words| session.obey(&words)) {
                Ok(lines) => lines.iter().flat_map(|line| [line, "\n"]).collect(),
                Err(error) => format!("%%% FAILURE\n{}\n", failure_text(&error)),
            };
            print(reply + "%%% OK\n")?;
        }
        Ok(())
    }
}

/// A message may quote a file or a command, and no line of it may be taken for the end of the reply.
fn failure_text(error: &Error) -> String {
    error.to_string().trim_end().replace("\n%%%", "\n %%%")
}

/// Words are apart by white space, or stand in double quotes.
fn words(line: &[u8]) -> Result<Vec<&str>, Error> {
    let line = str::from_utf8(line).map_err(|_| Error::Usage("the command is not UTF-8 text".to_owned()))?;
    let mut words = Vec::new();
    let mut rest = line.trim_start_matches('\u{feff}').trim_ascii();
    while !rest.is_empty() {
        let (word, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').ok_or_else(|| Error::Usage("a `\"` is not closed".to_owned()))?,
            None => rest.split_once(|c: char| c.is_ascii_whitespace()).unwrap_or((rest, "")),
        };
        words.push(word);
        rest = after.trim_ascii_start();
    }
    Ok(words)
}
