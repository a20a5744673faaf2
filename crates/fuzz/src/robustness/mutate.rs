//! Damages samples: byte by byte, and word by word, which leaves more of them readable.

use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use raido::Error;

/// Numbers at the edges of their types, and characters at the edges of their encodings.
const ODD_WORDS: &str = "0 1 -1 2 16 17 255 256 65536 2147483647 -2147483648 4294967296 1099511627776 \
    4611686018427387904 9223372036854775807 -9223372036854775808 18446744073709551616 1e999 1e-999 0x 0x1p99999 \
    1_ . .. _ \0 \u{e9} \u{feff} \u{2028} \u{1f600}";

const ODD_LENGTHS: [u64; 8] = [0, 1, 17, 1 << 31, 1 << 32, 1 << 62, (1 << 63) - 1, u64::MAX];

/// The samples that mutants descend from.
pub struct Corpus(pub Vec<Vec<u8>>);

impl Corpus {
    /// The files with this extension at any depth in some folders of the project.
    pub fn of_files(folders: &[&str], extension: &str) -> Result<Self, Error> {
        let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let (mut pending, mut samples): (Vec<_>, _) = (folders.iter().map(|name| project.join(name)).collect(), vec![]);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                let children = path.read_dir().and_then(|children| children.map(|child| Ok(child?.path())).collect());
                pending.extend::<Vec<_>>(children.map_err(Error::reading(&path))?);
            } else if path.extension().is_some_and(|own| own == extension) {
                samples.push(std::fs::read(&path).map_err(Error::reading(&path))?);
            }
        }
        // A folder lists its files in any order, and a seed has to mean one trial.
        samples.sort();
        Ok(Self(samples))
    }

    pub fn of_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self(texts.into_iter().map(Vec::from).collect())
    }

    /// A sample after one change, or a few.
    pub fn mutant(&self, random: &mut Rng) -> Vec<u8> {
        let mut bytes = self.sample(random).to_vec();
        let is_text = !bytes.contains(&0) && str::from_utf8(&bytes).is_ok();
        for _ in 0..[1, 1, 2, 5][random.usize(..4)] {
            let by_words = if is_text { random.u8(..4) > 0 } else { random.u8(..4) == 0 };
            if by_words { self.change_word(&mut bytes, random) } else { self.change_bytes(&mut bytes, random) }
        }
        bytes
    }

    fn sample(&self, random: &mut Rng) -> &[u8] {
        &self.0[random.usize(..self.0.len())]
    }

    fn change_bytes(&self, bytes: &mut Vec<u8>, random: &mut Rng) {
        let place = stretch(bytes, random);
        let overwritten = |length: usize| place.start..bytes.len().min(place.start + length);
        let (place, new) = match random.u8(..6) {
            0 => (overwritten(1), vec![random.u8(..)]),
            1 => (overwritten(8), ODD_LENGTHS[random.usize(..ODD_LENGTHS.len())].to_le_bytes().to_vec()),
            2 => (place.start..bytes.len(), Vec::new()),
            3 => (place, Vec::new()),
            4 => (place.clone(), bytes[place].repeat(1 << random.u8(1..12))),
            _ => {
                let other = self.sample(random);
                (place, other[stretch(other, random)].to_vec())
            }
        };
        bytes.splice(place, new);
    }

    fn change_word(&self, bytes: &mut Vec<u8>, random: &mut Rng) {
        let place = word(bytes, random.usize(..=bytes.len()));
        let new = match random.u8(..6) {
            0 => Vec::new(),
            1 => random.choice(ODD_WORDS.split(' ').collect::<Vec<_>>()).unwrap_or_default().into(),
            2 => {
                let other = self.sample(random);
                other[word(other, random.usize(..=other.len()))].to_vec()
            }
            // A word from nearby is likely to be in scope.
            _ => bytes[word(bytes, random.usize(place.start.saturating_sub(200)..=place.end))].to_vec(),
        };
        bytes.splice(place, new);
    }
}

fn stretch(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(1..24))
}

/// The name, number or single sign at `at`, or else the next one.
fn word(bytes: &[u8], at: usize) -> Range<usize> {
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_' || !byte.is_ascii();
    let at = at + bytes[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
    match bytes[at..].iter().take_while(is_in_word).count() {
        0 => at..bytes.len().min(at + 1),
        after => at - bytes[..at].iter().rev().take_while(is_in_word).count()..at + after,
    }
}
