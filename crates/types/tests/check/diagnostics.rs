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
