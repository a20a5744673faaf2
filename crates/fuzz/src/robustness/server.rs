//! Gives a server a session in which some commands are mutated. It must answer each, and end when its input does.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use raido::Error;

use super::Trial;
use super::mutate::Corpus;

const PROGRAM: &str = "
type point = {x: f32, y: f32}
type shape = #dot point | #line ([2]i32) | #nothing
entry pick (xs: []i32) (i: i32) = xs[i] + i32.i64 (#[param(bias)] 0)
entry reset (xs: *[][]i32) : *[][]i32 = xs with [0, 0] = 0
entry points (xs: []f32) (ps: []point) (p: point) = (xs, ps, p)
entry shapes (s: shape) (ss: []shape) : []shape = [s] ++ ss
";

const VALUES: &str = "1i32 [4i32, 5] 2.5f32 [1f32, 2]";

/// Each succeeds after those before it.
const SESSION: &str = "restore values i i32 is []i32 f f32 fs []f32
call pick picked is i
new_array grid [][]i32 2 1 i picked
set grid i 1 0
index cell grid 1 0
shape grid
call reset zeroed grid
new p point f f
project x p x
zip ps []point fs fs
unzip ps xs ys
index q ps 1
set ps p 0
construct dot shape dot p
construct line shape line is
construct none shape nothing
new_array ss []shape 3 dot line none
set ss line 0
call shapes more dot ss
index first more 0
variant first
destruct first payload
store saved more ps zeroed
restore saved a []shape b []point c [][]i32
rename a d
fields []point
variants shape
set_tuning_param bias 3
inputs points
report
clear
free grid d";

pub(super) fn trial(command: &Path) -> Result<impl FnMut(&mut Trial) -> bool, Error> {
    let folder = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
    let (source, server) = (folder.path().join("server.fut"), folder.path().join("server"));
    fs::write(&source, PROGRAM).map_err(Error::writing(&source))?;
    let status =
        Command::new(command).args(["c", "--server"]).arg(&source).status().map_err(Error::reading(command))?;
    if !status.success() || !serve(&server, SESSION.as_bytes()).map_err(Error::reading(&server))? {
        return Err(Error::Usage("the session fails even without mutations".to_owned()));
    }
    let corpora: Vec<_> = SESSION.lines().map(|line| (line, Corpus::of_texts([line]))).collect();
    Ok(move |trial: &mut Trial| {
        let mut session = Vec::new();
        for (line, corpus) in &corpora {
            let mutants = (0..trial.random.usize(..4)).map(|_| corpus.mutant(&mut trial.random));
            session.extend(mutants.chain([line.as_bytes().to_vec()]).flat_map(|line| [line, vec![b'\n']]).flatten());
        }
        // Without a slash, no file that a command names lies outside the server's own folder.
        session.retain(|&byte| byte != b'/');
        trial.record(String::from_utf8_lossy(&session).into_owned());
        serve(&folder.path().join("server"), &session).expect("the server runs")
    })
}

/// Whether every command succeeds.
fn serve(server: &Path, session: &[u8]) -> std::io::Result<bool> {
    let folder = tempfile::tempdir()?;
    let commands = folder.path().join(".commands");
    fs::write(folder.path().join("values"), VALUES).and_then(|()| fs::write(&commands, session))?;
    let output = Command::new(server).current_dir(&folder).stdin(File::open(commands)?).output()?;
    let replies = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    let asked = session.split_inclusive(|&byte| byte == b'\n').count();
    assert_eq!(replies.lines().filter(|&line| line == "%%% OK").count(), 1 + asked, "{replies}");
    assert!(!replies.contains("internal error"), "{replies}");
    Ok(!replies.contains("%%% FAILURE"))
}
