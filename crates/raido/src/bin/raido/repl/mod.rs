//! `raido repl` and `raido eval`: Futhark a line at a time.

mod interrupt;
mod session;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::Args;
use raido::ir::{ScalarType, Type};
use raido::{Error, SourceOptions};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::flags::CompilerFlags;
use crate::program_name;
use crate::streams::{note, print};
use session::Session;

const HELP: &str = "\
Type an expression to see its value, or a declaration such as `def double x = 2 * x`.
  :type EXPRESSION    Show its type
  :string EXPRESSION  Show an array of u8 as text
  :load [FILE]        Start again from a file, by default the last one
  :help               Show this
  :quit               Leave, as Ctrl-D does
A command may be cut short, as in `:t map`. Ctrl-C stops a running expression.
";

#[derive(Args)]
pub struct Repl {
    /// A program whose definitions are to be in scope
    file: Option<PathBuf>,
    #[command(flatten)]
    flags: CompilerFlags,
}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("raido");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

impl Repl {
    pub fn execute(mut self) -> Result<(), Error> {
        let cannot_read = |cause| Error::Usage(format!("cannot read a line: {cause}"));
        let mut session = Session::new(self.file.as_deref(), self.options())?;
        let mut editor = DefaultEditor::new().map_err(cannot_read)?;
        let is_interactive = std::io::stdin().is_terminal();
        // A session is no worse for a history that cannot be kept.
        let history = is_interactive.then(history_file).flatten();
        if let Some(path) = &history {
            _ = editor.load_history(path);
        }
        if is_interactive {
            print(format_args!("Raido {}. Type :help for help.\n", crate::version()))?;
        }
        for count in 0_u64.. {
            let prompt = format!("[{count}]> ");
            // The editor shows its prompt only on a terminal.
            if !is_interactive {
                print(&prompt)?;
            }
            let line = match editor.readline(if is_interactive { &prompt } else { "" }) {
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => break,
                line => line.map_err(cannot_read)?,
            };
            _ = editor.add_history_entry(&line);
            if let Some(path) = &history {
                _ = editor.append_history(path);
            }
            match self.obey(&mut session, line.trim_start_matches('\u{feff}').trim()) {
                Ok(Some(reply)) => print(reply)?,
                Ok(None) => break,
                Err(error) => note(error),
            }
        }
        print(format_args!("Leaving '{} repl'.\n", program_name()))
    }

    fn options(&self) -> SourceOptions<'static> {
        self.flags.source_options(&[])
    }

    /// Gives what to print, or `None` to leave.
    fn obey(&mut self, session: &mut Session, line: &str) -> Result<Option<String>, Error> {
        let (word, rest) = line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim()));
        let command =
            [":help", ":load", ":quit", ":string", ":type"].into_iter().find(|command| command.starts_with(word));
        Ok(Some(match command {
            _ if line.is_empty() || line.starts_with("--") => String::new(),
            Some(":quit") => return Ok(None),
            Some(":type") => format!("{rest} : {}\n", session.type_of(rest)?),
            Some(":string") => match session.evaluate(rest)? {
                (value, exports)
                    if exports.is_transparent(value.ty) && value.leaves[0].ty() == Type::array(ScalarType::U8, 1) =>
                {
                    format!("{}\n", String::from_utf8_lossy(value.leaves[0].bytes()))
                }
                (value, exports) => {
                    return Err(Error::Usage(format!("expected []u8, but found {}", exports[value.ty].name)));
                }
            },
            Some(":load") => {
                let file = if rest.is_empty() { self.file.as_deref() } else { Some(Path::new(rest.trim_matches('"'))) };
                *session = Session::new(file, self.options())?;
                self.file = file.map(Path::to_owned);
                String::new()
            }
            Some(_) => HELP.to_owned(),
            None if line.starts_with(':') => {
                return Err(Error::Usage(format!("there is no command `{word}`; :help lists them")));
            }
            None => session.enter(line)?.map(|value| value + "\n").unwrap_or_default(),
        }))
    }
}

#[derive(Args)]
pub struct Eval {
    /// Expressions, whose values are printed, and declarations
    #[arg(required = true, allow_negative_numbers = true)]
    expressions: Vec<String>,
    /// A program whose definitions are to be in scope
    #[arg(short, long)]
    file: Option<PathBuf>,
    #[command(flatten)]
    flags: CompilerFlags,
}

impl Eval {
    pub fn execute(self) -> Result<(), Error> {
        let mut session = Session::new(self.file.as_deref(), self.flags.source_options(&[]))?;
        self.expressions
            .iter()
            .try_for_each(|line| session.enter(line.trim())?.map_or(Ok(()), |value| print(value + "\n")))
    }
}
