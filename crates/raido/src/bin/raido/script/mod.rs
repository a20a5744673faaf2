//! `raido script`, and the FutharkScript that it shares with `script input` in test blocks.

mod evaluate;
mod item;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use raido::{Error, Exports, Instance, Object, Source};

use crate::flags::{Backend, PassFlags, Passed};
use crate::streams::{cannot_print, note, standard_output};
pub use evaluate::{evaluate, input_types, mentions};
use item::Item;

#[derive(Args)]
#[command(group = ArgGroup::new("scripts").args(["last", "expression", "file"]).multiple(true).required(true))]
pub struct Script {
    /// A program, or a server executable
    program: PathBuf,
    /// The expression whose value is printed, such as 'main [1, 2, 3]'
    #[arg(value_name = "EXPRESSION")]
    last: Option<String>,
    /// Evaluate this expression. Only the last one's value is printed
    #[arg(short, long, allow_hyphen_values = true)]
    expression: Vec<String>,
    /// Evaluate the expression in this file
    #[arg(short, long)]
    file: Vec<PathBuf>,
    /// The back end to compile with
    #[arg(long, default_value = "c")]
    backend: Backend,
    /// Write the value in the binary format
    #[arg(short, long)]
    binary: bool,
    /// Print each expression on standard error as it is evaluated
    #[arg(short, long, short_aliases = ['D', 'L'], aliases = ["debug", "log"])]
    verbose: bool,
    /// Use the server executable that lies beside the program
    #[arg(long)]
    skip_compilation: bool,
    #[command(flatten)]
    passed: PassFlags,
}

impl Script {
    /// `matches` says in which order the expressions were given.
    pub fn execute(self, matches: &clap::ArgMatches) -> Result<(), Error> {
        let places = |flag| matches.indices_of(flag).into_iter().flatten();
        let mut scripts: Vec<_> = places("expression").zip(self.expression.iter().cloned()).collect();
        for (place, path) in places("file").zip(&self.file) {
            scripts.push((place, std::fs::read_to_string(path).map_err(Error::reading(path))?));
        }
        scripts.sort();
        let scripts: Vec<_> = scripts.into_iter().map(|(_, script)| script).chain(self.last.clone()).collect();
        let passed = self.passed.parse()?;
        let (object, exports) = self.load(&passed, &scripts.join("\n"))?;
        let mut instance = Instance::native(&object, passed.instance.settings(object.interface(), object.gpu())?)?;
        let mut value = Item::tuple(Vec::new());
        for script in &scripts {
            if self.verbose {
                note(script.trim_end());
            }
            value = evaluate(script, Path::new(""), &mut instance, &exports)?;
        }
        let mut output = standard_output()?;
        match value {
            Item::Record(fields) if fields.is_empty() => Ok(()),
            _ if self.binary => value.plain(None, "a value for --binary")?.write_binary(&mut output),
            Item::Value(value) => value.write_text(&mut output).and_then(|()| writeln!(output)),
            _ => writeln!(output, "{}", value.show(&exports)?),
        }
        .and_then(|()| output.flush())
        .map_err(cannot_print)
    }

    fn load(&self, passed: &Passed, scripts: &str) -> Result<(Object, Exports), Error> {
        if !self.program.extension().is_some_and(|extension| extension == "fut" || extension == "ir") {
            return load_server(&self.program);
        }
        if self.skip_compilation {
            return load_server(&self.program.with_extension(""));
        }
        let Source { mut program, exports, .. } = passed.compiler.load_source(&self.program, &[])?;
        program.entries.retain(|entry| mentions(scripts, &entry.name));
        Ok((raido::build(program, &passed.compiler.options(self.backend)?)?, exports))
    }
}

/// The program in an executable that was compiled with `--server`.
pub fn load_server(path: &Path) -> Result<(Object, Exports), Error> {
    let server =
        Object::attached_to(path)?.and_then(|object| object.served().cloned().map(|exports| (object, exports)));
    server.ok_or_else(|| {
        Error::Usage(format!("{} is not an executable that Raido compiled with --server", path.display()))
    })
}
