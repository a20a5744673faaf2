use raido_ir::{Operand, Program, Scalar, ScalarType, parse, verify};

const EVERYTHING: &str = include_str!("everything.ir");

fn valid(text: &str) -> Program {
    let program = parse(text).expect("the text parses");
    verify(&program).expect("the program is valid");
    program
}

#[test]
fn every_construct_prints_as_it_was_read() {
    let program = valid(EVERYTHING);
    assert_eq!(program.to_string(), EVERYTHING);
    assert_eq!(valid(&format!("{program:#}")), program);
}

#[test]
fn short_forms_stand_for_long_ones() {
    let short = "entry fn f(m: [][]i64, i: i64) { i = add(i, 1); yield m[i], neg(m[0, i]) }";
    let long = "entry f = f
        fn f(m: [][]i64, i: i64) -> ([]i64, i64) {
          j = add(i, 1)   width = dim(m, 1)   row = m[j, 0; 1: width by 1] // a comment
          cell = m[0, j]  minus: i64 = neg(cell)
          yield row, minus
        }";
    assert_eq!(valid(short).to_string(), valid(long).to_string());
}

#[test]
fn literals_keep_their_bits() {
    let mut bits = 0u64;
    for ty in ScalarType::ALL {
        let special = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(|x| Scalar::from_float(ty, x));
        let random = (0..500).map(|_| {
            bits = bits.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            Scalar::from_bits(ty, bits.rotate_left(32))
        });
        for value in special.into_iter().chain(random) {
            let program = valid(&format!("fn f() {{ yield {value} }}"));
            assert_eq!(program.functions[0].body.results, [Operand::Const(value)], "{value}");
        }
    }
}

#[test]
fn errors_give_the_place_and_the_cause() {
    let deep = format!("fn f() {{ yield {}1{} }}", "neg(".repeat(5000), ")".repeat(5000));
    for (text, error) in [
        ("fn f() {\n  yield x }", "2:9: expected a variable in scope, found `x`"),
        ("fn f() { x = add(1, 2i32) }", "1:10: `add` does not take (i64, i32)"),
        ("fn f() { x, y = neg(1) }", "1:10: the operation gives 1 results, not 2"),
        ("fn f() { x = frob(1) }", "1:14: there is no operation `frob`"),
        ("fn f() { yield 256u8 }", "1:16: expected a literal, found `256u8`"),
        ("fn f() { yield call f() }", "1:16: a function that is called before its end must declare its results"),
        ("fn f() {} fn f() {}", "1:14: `f` is defined twice"),
        ("constant c = [3]i8(1, 2)", "1:10: 2 cells do not fill this shape"),
        ("entry \"open", "1:7: the string never ends"),
        (&deep, "1:416: nested more than 100 deep"),
    ] {
        assert_eq!(parse(text).unwrap_err().to_string(), error);
    }
}

#[test]
fn a_text_with_a_gap_is_refused_or_prints_back() {
    for start in 0..EVERYTHING.len() - 3 {
        let Ok(program) = parse(&[&EVERYTHING[..start], &EVERYTHING[start + 3..]].concat()) else { continue };
        if verify(&program).is_ok() {
            assert_eq!(valid(&program.to_string()).to_string(), program.to_string());
        }
    }
}
