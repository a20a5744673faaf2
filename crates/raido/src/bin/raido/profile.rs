//! `raido profile`: runs an entry point once, and says where in the source its time went.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use raido::ir::Origin;
use raido::{Error, Interface, LoopTime, Profiler};

use crate::flags::{Backend, CompilerFlags, InstanceFlags};
use crate::run::read_arguments;
use crate::streams::{note, print};

/// A shorter call gives too few samples to trust.
const BRIEF: Duration = Duration::from_millis(10);

#[derive(Args)]
pub struct Profile {
    /// The program
    file: PathBuf,
    /// The entry point to run
    #[arg(short, long, value_name = "NAME", default_value = "main")]
    entry_point: String,
    /// The back end to compile with: c or multicore
    #[arg(long, default_value = "multicore", hide_possible_values = true)]
    backend: Backend,
    #[command(flatten)]
    instance: InstanceFlags,
    #[command(flatten)]
    flags: CompilerFlags,
}

impl Profile {
    pub fn execute(self) -> Result<(), Error> {
        if self.file.extension().is_some_and(|extension| extension == "json") {
            return Err(Error::Usage(
                "`raido profile` runs a program, and reads no report: give it the .fut file".into(),
            ));
        }
        let options = self.flags.options(self.backend)?;
        let mut program = self.flags.load(&self.file, &[])?;
        let interface = Interface::of(&program);
        let signature = interface.find(&self.entry_point)?.1;
        let settings = self.instance.settings(&interface, options.gpu)?;
        program.entries.retain(|entry| entry.name == self.entry_point);
        let mut profiler = Profiler::new(program, &options, settings)?;
        let rows = profiler.measure(&self.entry_point, read_arguments(signature)?)?;
        let total: Duration = rows.iter().map(|row| row.time).sum();
        print(format_args!("{:>10} {:>6}  {:<7} {:<7} loop\n", "ms", "%", "threads", "vectors"))?;
        for row in &rows {
            let share = 100.0 * row.time.as_secs_f64() / total.as_secs_f64().max(1e-9);
            let answer = |is_so| match is_so {
                _ if row.origins.is_empty() => "",
                true => "yes",
                false => "no",
            };
            let threads = answer(row.is_threaded);
            let vectors = answer(row.is_vectorised);
            let ms = row.time.as_secs_f64() * 1e3;
            print(format_args!("{ms:10.2} {share:6.1}  {threads:<7} {vectors:<7} {}\n", title(row)))?;
        }
        print(format_args!("{:10.2} {:6.1}  {:<15} in all\n", total.as_secs_f64() * 1e3, 100.0, ""))?;
        if total < BRIEF {
            note("warning: the call is too brief for its loops to be told apart well: give it more work");
        }
        Ok(())
    }
}

pub fn title(row: &LoopTime) -> String {
    let name = |origin: &Origin| format!("{} at {}:{}:{}", origin.construct, origin.file, origin.line, origin.column);
    match &row.origins[..] {
        [] => "outside every loop".to_owned(),
        origins => origins.iter().map(name).collect::<Vec<_>>().join(" + "),
    }
}
