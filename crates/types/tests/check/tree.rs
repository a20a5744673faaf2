//! What the checked tree promises to those who walk it.

use std::rc::Rc;

use raido_syntax::{Primitive, SourceMap};
use raido_types::{Declaration, Definition, ExpKind, Program, Stars, Type, TypeArg, TypeParam};

use crate::{accept, check_with};

/// The last definition of that name.
fn definition(program: &Program, name: &str) -> Rc<Definition> {
    let found = program.declarations.iter().rev().find_map(|declaration| match declaration {
        Declaration::Value(definition) if program.name(definition.id).as_str() == name => Some(definition.clone()),
        _ => None,
    });
    found.expect(name)
}

#[test]
fn an_application_binds_its_existential_size() {
    let main = definition(&accept("def main (xs: []i32) = filter (> 0) xs"), "main");
    let Type::Array(size, _) = &main.body.ty else { panic!("not an array") };
    assert!(matches!(size.kind, ExpKind::Var { id, .. } if main.body.binds == [id]));
    assert!(matches!(main.result, Type::Exists(..)));
    assert!(matches!(main.type_params[..], [TypeParam::Size(_)]));
    assert_eq!(main.fresh, Stars::All);
}

#[test]
fn a_loop_lists_only_the_sizes_that_change() {
    let program = accept("def f [n] (a: [n]i32) (b: [n]i32) = loop (a, b, c) = (a, b, a) for _i < 3 do (b, a, c ++ c)");
    let body = &definition(&program, "f").body;
    let ExpKind::Loop(repetition) = &body.kind else { panic!("not a loop") };
    assert_eq!((repetition.sizes.len(), body.binds.len()), (1, 1));
}

#[test]
fn literals_default_to_i32_and_f64() {
    let Type::Record(fields) = &definition(&accept("def x = (1, 1.0)"), "x").result else { panic!("not a tuple") };
    assert!(matches!(fields[..], [(_, Type::Primitive(Primitive::I32)), (_, Type::Primitive(Primitive::F64))]));
}

#[test]
fn ascription_instantiates_a_more_general_value() {
    let program = accept("module m : {val pair 'a : a -> i8 -> (a, i8)} = {def pair x y = (x, y)}");
    let adapter = definition(&program, "pair");
    let ExpKind::Var { instance, .. } = &adapter.body.kind else { panic!("not an instance") };
    let [TypeArg::Type(Type::Named(first, _)), TypeArg::Type(Type::Primitive(Primitive::I8))] = instance[..] else {
        panic!("wrong arguments: {instance:?}")
    };
    assert_eq!(adapter.type_params.iter().map(|param| param.id()).collect::<Vec<_>>(), [first]);
}

#[test]
fn an_application_of_a_module_matches_its_functor() {
    let program = accept(
        "module f (p: {type t val x : t}) = {local def hidden = 0i32 def y = p.x}
         module m = f {type t = bool def x = true def extra = 1i32}",
    );
    let names = |ids: &[_]| ids.iter().map(|&id| program.name(id).to_string()).collect::<Vec<_>>();
    let Some(Declaration::Apply { arguments, results, .. }) = program.declarations.last() else {
        panic!("no application")
    };
    assert_eq!((names(arguments), names(results)), (vec!["t".into(), "x".into()], vec!["y".into()]));
}

#[test]
fn a_name_is_recursive_unless_only_its_earlier_meaning_works() {
    let is_recursive = |text: &str, name| definition(&accept(text), name).recursive;
    assert!(is_recursive("def f (n: i32) = if n == 0 then 1i32 else f (n - 1)", "f"));
    assert!(is_recursive("def length (xs: []i32) : i64 = if xs[0] == 0 then 0 else 1 + length xs", "length"));
    assert!(!is_recursive("def length (r: {xs: []i32}) = if true then length r.xs else 0", "length"));
    assert!(!is_recursive("def iota (n: i64) = iota n", "iota"));
    assert!(!is_recursive("def (+) (a: i32) (b: i32) = if a == 0 then b else a + b", "+"));
}

#[test]
fn entry_points_come_from_the_main_file() {
    let text = "import \"lib/shapes\"
                type point = {x: f32, y: f32}
                def helper (x: i32) = area x
                entry shift (ps: *[]point) : f32 -> ([]point, f32) = \\d -> (ps, d)
                def main = 0i32";
    let program = check_with(text, &["helper".to_owned()], &mut SourceMap::default()).unwrap();
    let names: Vec<&str> = program.entries.iter().map(|entry| entry.name.as_str()).collect();
    assert_eq!(names, ["helper", "shift", "main"]);
    let shift = &program.entries[1];
    let params: Vec<_> = shift.params.iter().map(|p| (p.declared.text.clone().unwrap(), p.stars.any())).collect();
    assert_eq!(params, [("[]point".to_owned(), true), ("f32".to_owned(), false)]);
    assert_eq!(shift.result.declared.parts[0].text.as_deref(), Some("[]point"));

    let error = check_with(text, &["helpr".to_owned()], &mut SourceMap::default()).unwrap_err();
    assert_eq!(error.notes, ["did you mean `helper`?"]);
}
