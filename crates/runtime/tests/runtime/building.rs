//! The compiler driver and the cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use raido_runtime::{Cache, Compiler, Context, Error, Key, Library, Provenance, ResultLayout};

fn units(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

#[test]
fn units_are_linked_and_loaded_libraries_stay_distinct() {
    let entry = "i64 other(void); int rd_entry_0(rd_worker *w, const rd_value *a, rd_value *r) { r->bits = other(); return 0; }";
    let load = |answer: u8| {
        let compiler = Compiler::new(&format!("cc -DANSWER={answer}")).unwrap();
        let code = compiler.build(&units(&[entry, "i64 other(void) { return ANSWER; }"])).unwrap();
        // SAFETY: the code above keeps to `abi.h`.
        unsafe { Library::load(&code) }.unwrap()
    };
    let answer = |library: &Library| {
        let (mut context, layout) = (Context::new(1, Default::default()), ResultLayout { cell_bytes: 1, rank: 0 });
        // SAFETY: the entry point takes nothing and returns a scalar.
        unsafe { context.call(library.entry(0).unwrap(), Vec::new(), &[layout]) }.unwrap()[0].bytes()[0]
    };
    let first = load(1);
    assert_eq!([answer(&load(2)), answer(&load(3)), answer(&first)], [2, 3, 1]);
}

#[test]
fn a_missing_or_failing_compiler_is_named() {
    let missing = Compiler::new("no-such-compiler -O2").err().unwrap();
    assert!(missing.to_string().starts_with("cannot find the C compiler `no-such-compiler`"));
    let rejected = Compiler::new("cc").unwrap().build(&units(&["int f(void) { return undeclared; }"])).unwrap_err();
    assert!(matches!(&rejected, Error::Rejected { messages, .. } if messages.contains("undeclared")));
}

#[test]
fn the_key_covers_source_arguments_and_compiler() {
    let key = |command, texts| Compiler::new(command).unwrap().key(&units(texts));
    let usual = key("cc", &["a", "b"]);
    assert_eq!(usual, key("cc", &["a", "b"]));
    for other in [key("cc", &["ab"]), key("cc", &["a", "c"]), key("cc -O2", &["a", "b"]), key("true", &["a", "b"])] {
        assert_ne!(usual, other);
    }
}

#[test]
fn a_compiler_that_is_upgraded_has_other_keys() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("cc");
    let keys = |version: &str| {
        fs::write(&program, version).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).unwrap();
        ["", "env "].map(|wrapper| Compiler::new(&format!("{wrapper}{}", program.display())).unwrap().key(&[]))
    };
    let (old, new) = (keys("9"), keys("10"));
    assert!(old[0] != new[0] && old[1] != new[1]);
}

#[test]
fn quoted_text_stays_within_the_comment_of_a_listing() {
    let origin = "a */ b *\\\n/ c *??/\n/ d *\\\r/ e\0 *\\";
    let listing = raido_runtime::listing(origin, "").replace(raido_runtime::HEADER, "");
    Compiler::new("cc").unwrap().build(&[listing]).unwrap();
}

fn open(folder: &Path, capacity: u64) -> Cache {
    Cache::open(folder.join("cache"), capacity).unwrap().unwrap()
}

/// What the cache gives for `name`, when a build would give `code`.
fn fetch(cache: &Cache, name: &str, code: &[u8]) -> Vec<u8> {
    cache.get_or_build(Key::of([name]), Provenance::default(), || Ok::<_, Error>(code.to_vec())).unwrap()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let children = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    children(folder.join("cache")).flat_map(children).collect()
}

#[test]
fn damaged_entries_are_built_again() {
    let folder = tempfile::tempdir().unwrap();
    let cache = open(folder.path(), 1 << 20);
    assert_eq!([fetch(&cache, "a", b"first"), fetch(&cache, "a", b"second")], [b"first"; 2]);
    let entry = entries(folder.path()).remove(0);
    let whole = fs::read(&entry).unwrap();
    let altered = [&whole[..whole.len() - 1], b"?"].concat();
    for damaged in [&whole[..0], &whole[..10], &whole[..whole.len() - 1], &altered] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!([fetch(&cache, "a", b"again"), fetch(&cache, "a", b"third")], [b"again"; 2]);
    }
}

#[test]
fn concurrent_builds_of_one_entry_all_get_it_whole() {
    let folder = tempfile::tempdir().unwrap();
    let code = vec![7; 200_000];
    let build = || assert_eq!(fetch(&open(folder.path(), 1 << 30), "a", &code), code);
    std::thread::scope(|scope| (0..20).for_each(|_| _ = scope.spawn(build)));
    assert_eq!(entries(folder.path()).len(), 1);
}

#[test]
fn the_size_is_bounded_and_other_files_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let cache = open(folder.path(), 100_000);
    fetch(&cache, "a", b"first");
    let foreign = entries(folder.path())[0].with_file_name("notes.txt");
    fs::write(&foreign, "").unwrap();
    (0..400).for_each(|number| _ = fetch(&cache, &number.to_string(), &[0; 1000]));
    let size: u64 = entries(folder.path()).iter().map(|entry| entry.metadata().unwrap().len()).sum();
    assert!((50_000..=100_000).contains(&size), "{size}");
    assert!(foreign.exists());
    assert_eq!(fetch(&cache, "399", b"again"), [0; 1000]);
}

#[test]
fn a_shared_folder_is_refused_and_an_unusable_one_is_done_without() {
    let folder = tempfile::tempdir().unwrap();
    let cache = open(folder.path(), 1 << 20);
    let root = folder.path().join("cache");
    assert_eq!(root.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fs::set_permissions(&root, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(matches!(Cache::open(root.clone(), 1 << 20), Err(Error::SharedCache(_))));

    fs::remove_dir(&root).and_then(|()| fs::write(&root, "a file in its way")).unwrap();
    assert_eq!(fetch(&cache, "a", b"built"), b"built");
    assert!(Cache::open(root, 1 << 20).unwrap().is_none());
}
