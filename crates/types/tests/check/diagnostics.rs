//! Checks the programs under `programs/`, each of which starts with a line `-- # title`.

use raido_syntax::{Category, SourceMap};

use crate::{check, check_with};

fn programs(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.split("-- # ").skip(1).filter_map(|case| case.split_once('\n')).map(|(title, text)| (title, text.trim_end()))
}

/// Requires an error of `category` from each program, and gives all their texts.
fn errors(file: &str, category: Category) -> String {
    let report = |(title, text): (&str, &str)| {
        let mut sources = SourceMap::default();
        let Err(error) = check_with(text, &[], &mut sources) else { panic!("accepted: {title}") };
        let text = error.render(&sources, false);
        assert_eq!(error.category, category, "{title}\n{text}");
        format!("# {title}\n{text}")
    };
    programs(file).map(report).collect()
}

macro_rules! rejected {
    ($($test:ident: $category:ident,)*) => {$(
        #[test]
        fn $test() {
            let file = include_str!(concat!("programs/", stringify!($test), ".fut"));
            insta::assert_snapshot!(errors(file, Category::$category));
        }
    )*};
}

rejected! {
    syntax_errors: Syntax,
    name_errors: Name,
    type_errors: Type,
    size_errors: Size,
    consumption_errors: Consumption,
    pattern_errors: Pattern,
    module_errors: Module,
}

#[test]
fn valid_programs_are_accepted() {
    let failures = programs(include_str!("programs/valid.fut"))
        .filter_map(|(title, text)| Some(format!("# {title}\n{}", check(text).err()?)));
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn warnings() {
    let report = |(title, text): (&str, &str)| {
        let mut sources = SourceMap::default();
        let program = check_with(text, &[], &mut sources).expect(title);
        let texts: String = program.warnings.iter().map(|warning| warning.render(&sources, false)).collect();
        format!("# {title}\n{texts}")
    };
    insta::assert_snapshot!(programs(include_str!("programs/warnings.fut")).map(report).collect::<String>());
}

/// Replaces, drops and repeats words of the valid programs. Whatever comes of that must be accepted
/// or get a message that points into the program.
#[test]
fn damaged_programs_never_panic() {
    let rounds = if std::env::var_os("RAIDO_TEST_FULL").is_some() { 200 } else { 20 };
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for (_, text) in programs(include_str!("programs/valid.fut")) {
        let words: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
        for _ in 0..rounds {
            let mut damaged: Vec<String> = words.iter().map(|word| word.to_string()).collect();
            let (target, source) = (below(words.len()), below(words.len()));
            let stem = |word: &str| word.trim_end_matches(|c: char| !c.is_alphanumeric()).to_owned();
            damaged[target] = match below(4) {
                0 => String::new(),
                1 => words[target].repeat(2),
                _ => words[target].replacen(&stem(words[target]), &stem(words[source]), 1),
            };
            let damaged = damaged.concat();
            if let Err(error) = check(&damaged) {
                assert!(error.contains(".fut:"), "{damaged}\n{error}");
            }
        }
    }
}
