//! Gives each reader mutants of the project's own files. What one accepts must also survive being used.

// These two readers are private to the command. A process for each input would be a thousand times slower.
#[allow(dead_code, reason = "the command uses the rest")]
#[path = "../../../raido/src/bin/raido/cases/block.rs"]
mod block;
#[allow(dead_code, reason = "the command uses the rest")]
#[path = "../../../raido/src/bin/raido/pkg/manifest.rs"]
mod manifest;

use std::io::{self, Cursor, ErrorKind};
use std::path::Path;

use raido::array::load_npz;
use raido::{Array, Error, Options, value};
use raido_syntax::SourceMap;

use super::Trial;
use super::mutate::Corpus;

const PROGRAMS: [&str; 2] = ["tests", "examples"];
const SAMPLES: [&str; 2] = ["crates/raido/tests/samples", "crates/array/tests/numpy/samples"];
const SUBSCRIPTS: [&str; 7] = ["ij,jk->ik", "ii", "ij->ji", "...i,...i->...", "i,j", "ij,ij,ij->", "a...,b...->ba..."];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Reader {
    /// Futhark's grammar alone
    Syntax,
    /// Futhark that parses, through the checker, the optimiser and the code generator
    Source,
    TestBlock,
    TextValues,
    BinaryValues,
    Npy,
    Npz,
    Package,
    Ir,
    Einsum,
}

impl Reader {
    pub(super) fn trial(self) -> Result<impl FnMut(&mut Trial) -> bool, Error> {
        let corpus = self.corpus()?;
        let scratch = tempfile::NamedTempFile::new().map_err(Error::writing(&std::env::temp_dir()))?;
        Ok(move |trial: &mut Trial| {
            let is_worth_trying = |bytes: &Vec<u8>| self != Self::Source || syntax(&String::from_utf8_lossy(bytes));
            let mut mutants = std::iter::repeat_with(|| corpus.mutant(&mut trial.random));
            let bytes = mutants.find(is_worth_trying).unwrap_or_default();
            trial.record(String::from_utf8(bytes.clone()).unwrap_or_else(|_| bytes.escape_ascii().to_string()));
            self.read(&bytes, scratch.path())
        })
    }

    fn corpus(self) -> Result<Corpus, Error> {
        match self {
            Self::Syntax | Self::Source | Self::TestBlock => Corpus::of_files(&PROGRAMS, "fut"),
            Self::TextValues => Corpus::of_files(&SAMPLES, "txt"),
            Self::BinaryValues => Corpus::of_files(&SAMPLES, "bin"),
            Self::Npy => Corpus::of_files(&SAMPLES, "npy"),
            Self::Npz => Corpus::of_files(&SAMPLES, "npz"),
            Self::Package => Corpus::of_files(&SAMPLES, "pkg"),
            Self::Ir => Corpus::of_files(&["crates"], "ir"),
            Self::Einsum => Ok(Corpus::of_texts(SUBSCRIPTS)),
        }
    }

    /// Whether the input is accepted.
    fn read(self, bytes: &[u8], scratch: &Path) -> bool {
        let text = &*String::from_utf8_lossy(bytes);
        match self {
            Self::Syntax => syntax(text),
            Self::Source => source(text),
            Self::TestBlock => block::Spec::parse_in(text, Path::new("mutant.fut")).is_ok(),
            Self::TextValues | Self::BinaryValues => values(bytes),
            Self::Npy => Array::read_npy(&mut Cursor::new(bytes)).and_then(|array| array.to_values()).is_ok(),
            Self::Npz => {
                std::fs::write(scratch, bytes).expect("the scratch file can be written");
                load_npz(scratch).is_ok_and(|arrays| arrays.values().all(|array| array.to_values().is_ok()))
            }
            Self::Package => package(text),
            Self::Ir => ir(text),
            Self::Einsum => einsum(text),
        }
    }
}

fn syntax(text: &str) -> bool {
    let mut sources = SourceMap::default();
    let file = sources.add("mutant.fut", text);
    raido_syntax::parse_file(&sources, file).map_err(|refusal| refusal.render(&sources, false)).is_ok()
}

fn source(text: &str) -> bool {
    // A mutated import names no file that it should read.
    let path = Path::new("mutant.fut");
    let mut load =
        |wanted: &Path| (wanted == path).then(|| text.to_owned()).ok_or(io::Error::from(ErrorKind::NotFound));
    let Ok(mut compiled) = raido_futhark::compile(path, &mut load, &Default::default()) else { return false };
    let options = Options { verify: true, ..Options::from_environment().expect("the environment is valid") };
    match raido::optimise(&mut compiled.program, &options) {
        Err(Error::Rejected(_)) => false,
        Err(fault) => panic!("{fault}"),
        Ok(()) => !raido::generate(&compiled.program, &options, 1).units.is_empty(),
    }
}

fn values(bytes: &[u8]) -> bool {
    let read = |bytes: &[u8]| value::Reader::new(bytes, "mutant").read_all();
    let Ok(values) = read(bytes) else { return false };
    for value in &values {
        let mut binary = Vec::new();
        value.write_binary(&mut binary).expect("memory can be written");
        assert_eq!(read(&binary).expect("what is written can be read"), std::slice::from_ref(value));
        // Text has one NaN for each type, so it is the text that has to come back the same.
        let text = value.to_string();
        assert_eq!(read(text.as_bytes()).expect("what is printed can be read")[0].to_string(), text);
    }
    true
}

fn package(text: &str) -> bool {
    let format = |text: &str| manifest::Manifest::parse(text, "mutant").map(|manifest| manifest.to_string());
    let Ok(formatted) = format(text) else { return false };
    assert_eq!(format(&formatted).expect("what is written can be read"), formatted);
    true
}

fn ir(text: &str) -> bool {
    let Some(program) = raido::ir::parse(text).ok().filter(|program| raido::ir::verify(program).is_ok()) else {
        return false;
    };
    let printed = program.to_string();
    assert_eq!(raido::ir::parse(&printed).expect("what is printed can be read").to_string(), printed);
    true
}

fn einsum(subscripts: &str) -> bool {
    let operands = |shape: &[usize]| vec![Array::ones(raido::DType::I32, shape); subscripts.split(',').count()];
    let shapes: [&[usize]; 4] = [&[2], &[2, 2], &[0, 1], &[1, 2, 2]];
    shapes.into_iter().filter(|shape| raido::einsum(subscripts, operands(shape)).is_ok()).count() > 0
}
