//! `raido cache`: what the cache of compiled code holds, and emptying it.

use clap::{Args, Subcommand};
use raido::Error;
use raido_runtime::{Cache, CacheEntry};

use crate::streams::print;

/// How much of a key `list` shows.
const KEY_DIGITS: usize = 12;

#[derive(Args)]
pub struct Inspect {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Say where the cache is and how large it is (the default)
    Status,
    /// List the entries, most recently used first, and where each was written
    List,
    /// Print the C source of one entry
    Show {
        /// The start of its key
        prefix: String,
    },
    /// Remove every entry
    Clear {
        /// The same: all versions and targets share one cache
        #[arg(long)]
        all: bool,
    },
}

impl Inspect {
    pub fn execute(self) -> Result<(), Error> {
        match (self.action.unwrap_or(Action::Status), Cache::from_environment()?) {
            (Action::Show { .. }, None) => Err(Error::Usage(absence())),
            (_, None) => print(format_args!("{}\n", absence())),
            (Action::Status, Some(cache)) => print(status(&cache)),
            (Action::List, Some(cache)) => cache.entries().iter().try_for_each(|entry| print(line(entry))),
            (Action::Show { prefix }, Some(cache)) => print(source(&cache, &prefix)?),
            (Action::Clear { .. }, Some(cache)) => print(format_args!("removed {}\n", entries(cache.clear() as u64))),
        }
    }
}

fn absence() -> String {
    match Cache::location() {
        Some(root) => format!("there is no cache: the folder {} cannot be made", root.display()),
        None => "the cache is turned off".to_owned(),
    }
}

fn status(cache: &Cache) -> String {
    let held = cache.entries();
    let (root, count) = (cache.root().display(), held.len());
    let used = size(held.iter().map(|entry| entry.bytes).sum());
    let capacity = size(cache.capacity());
    let most = cache.most_entries().map(|most| format!(", {}", entries(most))).unwrap_or_default();
    format!("root     {root}\nentries  {count}\nsize     {used}\nlimit    {capacity}{most}\n")
}

fn line(entry: &CacheEntry) -> String {
    let origin = entry.contents().map_or_else(|| "(damaged)".to_owned(), |contents| contents.origin);
    let key = &entry.name()[..KEY_DIGITS];
    let place = origin.lines().next().unwrap_or_default();
    format!("{key}  {:>9}  {:>10}  {place}\n", size(entry.bytes), idle_time(entry))
}

fn source(cache: &Cache, prefix: &str) -> Result<String, Error> {
    let mut found = cache.entries();
    found.retain(|entry| entry.name().starts_with(prefix));
    let [entry] = &found[..] else {
        return Err(Error::Usage(match found.len() {
            0 => format!("no key starts with `{prefix}`: `raido cache list` shows them"),
            several => format!("{several} keys start with `{prefix}`: give more of one"),
        }));
    };
    let contents = entry.contents().ok_or_else(|| Error::Usage(format!("the entry `{prefix}` is damaged")))?;
    Ok(raido_runtime::listing(&contents.origin, &contents.source))
}

fn entries(count: u64) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}

fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}

fn idle_time(entry: &CacheEntry) -> String {
    match entry.last_used.elapsed().unwrap_or_default().as_secs() / 60 {
        minutes @ ..120 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} d ago", minutes / 1440),
    }
}
