//! Judges trials in a child process, so that a crash or a hang is one more finding.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::judge::{Event, Extent, Fault, Job, Step, judge};
use crate::trial::Trial;

/// The longest that one step may take, on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

const JOB_FILE: &str = "job.json";

/// What went wrong with a trial.
#[derive(Clone, Debug)]
pub struct Finding {
    pub stage: String,
    /// The run that shows it, unless it shows in compiling.
    pub run: Option<usize>,
    pub fault: Fault,
}

impl Finding {
    fn new(step: &Step, fault: Fault) -> Self {
        Self { stage: step.stage.clone(), run: step.run.map(|(_, run)| run), fault }
    }
}

/// The child's side: judges the job in `folder`, and prints a line for each event.
pub fn serve(folder: &Path) -> io::Result<()> {
    // The parent holds the other end of the standard input, so its end is the child's too.
    std::thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1)
    });
    let job = serde_json::from_slice(&std::fs::read(folder.join(JOB_FILE))?)?;
    judge(&job, folder, &|event| println!("{}", serde_json::to_string(&event).expect("events are plain data")));
    Ok(())
}

/// The first fault of each trial, if it has one.
pub fn examine(trials: &[Trial], extent: &Extent) -> io::Result<Vec<Option<Finding>>> {
    let mut findings = vec![None; trials.len()];
    let Some((step, fault)) = attempt(trials, extent, &mut findings)? else { return Ok(findings) };
    let culprit = step.run.map(|(trial, _)| trial).or((trials.len() == 1).then_some(0));
    if let Some(trial) = culprit {
        findings[trial].get_or_insert(Finding::new(&step, fault.clone()));
    }
    // The rest have not been through every stage. With no culprit, halving finds one.
    let rest: Vec<usize> = (0..trials.len()).filter(|&trial| findings[trial].is_none()).collect();
    let is_blamed = rest.len() < trials.len();
    for part in rest.chunks(if culprit.is_some() { trials.len() } else { rest.len().div_ceil(2).max(1) }) {
        let retried: Vec<Trial> = part.iter().map(|&trial| trials[trial].clone()).collect();
        for (&trial, finding) in part.iter().zip(examine(&retried, extent)?) {
            findings[trial] = finding;
        }
    }
    if !is_blamed && findings.iter().all(Option::is_none) {
        findings[0] =
            Some(Finding::new(&step, Fault { symptom: format!("{}, only in a batch", fault.symptom), ..fault }));
    }
    Ok(findings)
}

/// Runs one child, and returns what stopped it early, if anything did.
fn attempt(trials: &[Trial], extent: &Extent, findings: &mut [Option<Finding>]) -> io::Result<Option<(Step, Fault)>> {
    let folder = tempfile::tempdir()?;
    let job = Job { trials: trials.to_vec(), extent: extent.clone() };
    std::fs::write(folder.path().join(JOB_FILE), serde_json::to_vec(&job)?)?;
    let complaints = folder.path().join("stderr");
    let mut child = Command::new(std::env::current_exe()?)
        .arg("--serve")
        .arg(folder.path())
        .env("RAIDO_CACHE", folder.path().join("cache"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(std::fs::File::create(&complaints)?)
        .spawn()?;
    let (sender, lines) = mpsc::channel();
    let output = BufReader::new(child.stdout.take().expect("the output is piped"));
    std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));

    let mut step = Step::default();
    let fault = loop {
        let line = match lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(RecvTimeoutError::Timeout) => {
                child.kill()?;
                break Some(Fault::new("hang", format!("no progress in {PATIENCE:?}")));
            }
            Err(RecvTimeoutError::Disconnected) => {
                break Some(Fault::new(format!("crash ({})", child.wait()?), std::fs::read_to_string(&complaints)?));
            }
        };
        match (serde_json::from_str(&line)?, step.run) {
            (Event::Begin(next), _) => step = next,
            (Event::Fault(fault), Some((trial, _))) => findings[trial] = Some(Finding::new(&step, fault)),
            (Event::Fault(fault), None) => break Some(fault),
            (Event::Done(fault), _) => break fault,
        }
    };
    child.wait()?;
    Ok(fault.map(|fault| (step, fault)))
}
