//! Tests of the lexer and parser, which show each tree with all of its grouping.

use raido_syntax::ast::{Declaration, Exp, ExpKind, Index, Statement, Step};
use raido_syntax::{Category, Diagnostic, Literal, MAX_NESTING, Primitive, SourceMap, parse_file};

fn parse(text: &str) -> Result<Vec<Declaration>, Diagnostic> {
    let mut sources = SourceMap::default();
    let file = sources.add("test.fut", text);
    parse_file(&sources, file)
}

fn exp(text: &str) -> Exp {
    match parse(&format!("def x = {text}")).expect(text).pop() {
        Some(Declaration::Value(definition)) => definition.function.body,
        other => panic!("not a definition: {other:?}"),
    }
}

fn list<'a>(exps: impl IntoIterator<Item = &'a Exp>, separator: &str) -> String {
    exps.into_iter().map(show).collect::<Vec<_>>().join(separator)
}

fn steps(steps: &[Step]) -> String {
    let index = |index: &Index| match index {
        Index::At(position) => show(position),
        Index::Slice { start, end, stride } => {
            [start, end, stride].map(|part| part.as_deref().map(show).unwrap_or_default()).join(":")
        }
    };
    let step = |step: &Step| match step {
        Step::Field(field) => format!("/{}", field.name),
        Step::Index(indices, _) => format!("/[{}]", indices.iter().map(index).collect::<Vec<_>>().join(",")),
    };
    steps.iter().map(step).collect()
}

fn show(exp: &Exp) -> String {
    match &exp.kind {
        ExpKind::Literal(value, _) => value.to_string(),
        ExpKind::Path(path) => path.to_string(),
        ExpKind::Array(items) => format!("[{}]", list(items, ", ")),
        ExpKind::Record(fields) => format!("{{{}}}", list(fields.iter().map(|field| &field.1), ", ")),
        ExpKind::Construct(name, payload) => format!("#{name}({})", list(payload, ", ")),
        ExpKind::Apply(function, arguments) => format!("{}({})", show(function), list(arguments, ", ")),
        ExpKind::Operators(first, chain) => {
            chain.iter().fold(show(first), |left, (operator, right)| format!("({left} {operator} {})", show(right)))
        }
        ExpKind::Negate(operand) => format!("negate({})", show(operand)),
        ExpKind::Not(operand) => format!("not({})", show(operand)),
        ExpKind::LeftSection(left, operator) => format!("({} {operator} _)", show(left)),
        ExpKind::RightSection(operator, right) => format!("(_ {operator} {})", show(right)),
        ExpKind::AccessSection(path) => format!("_{}", steps(path)),
        ExpKind::Access(target, path) => format!("{}{}", show(target), steps(path)),
        ExpKind::Update { target, path, value } => format!("set({}{}, {})", show(target), steps(path), show(value)),
        ExpKind::Range { start, second, end, kind } => {
            format!(
                "{kind:?}({})",
                list([Some(start), second.as_ref(), Some(end)].into_iter().flatten().map(|e| &**e), ", ")
            )
        }
        ExpKind::Open(path, body) => format!("open({path}, {})", show(body)),
        ExpKind::Ascribe(inner, _) => format!("ascribe({})", show(inner)),
        ExpKind::Lambda(function) => format!("lambda({})", show(&function.body)),
        ExpKind::If { condition, then, otherwise } => format!("if({})", list([&**condition, then, otherwise], ", ")),
        ExpKind::Assert { condition, body } => format!("assert({}, {})", show(condition), show(body)),
        ExpKind::Attribute(attribute, body) => format!("{}({})", attribute.name, show(body)),
        ExpKind::Block(statements, body) => {
            let statements = statements.iter().map(|statement| match statement {
                Statement::Let { value, .. } => format!("let {}; ", show(value)),
                Statement::Function(function) => format!("function {}; ", function.name.name),
            });
            format!("({}{})", statements.collect::<String>(), show(body))
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn expressions_group_as_the_language_says() {
    for (text, grouped) in [
        ("a + b * c - d", "((a + (b * c)) - d)"),
        ("a & b == c", "((a & b) == c)"),
        ("a ** b ** c", "((a ** b) ** c)"),
        ("a || b && c < d << e", "(a || (b && (c < (d << e))))"),
        ("a +^ b *^ c >>= d", "((a +^ (b *^ c)) >>= d)"),
        ("a f32.+ b f32.* c", "(a f32.+ (b f32.* c))"),
        ("a + b |> f |> g", "(((a + b) |> f) |> g)"),
        ("f <| g <| a + b", "(f <| (g <| (a + b)))"),
        ("a + b `m.max` c |> f", "((a + b) m.max (c |> f))"),
        ("-f x ** 2", "(negate(f(x)) ** 2)"),
        ("!a && b", "(not(a) && b)"),
        ("f -1", "(f - 1)"),
        ("f [i] g[i]", "f([i], g/[i])"),
        ("#a #b x", "#a(#b(), x)"),
        ("map f \\x -> x + 1", "map(f, lambda((x + 1)))"),
        ("a + if c then x else y + z", "(a + if(c, x, (y + z)))"),
        ("assert c x + y", "assert(c, (x + y))"),
        ("#[unsafe] x + y", "unsafe((x + y))"),
        ("0..2..<n + 1 : t", "ascribe(UpTo(0, 2, (n + 1)))"),
        ("a...b", "Through(a, b)"),
        ("r with 0.1 = x + 1 with a[i].b = y", "set(set(r/0/1, (x + 1))/a/[i]/b, y)"),
        ("p.0.1.a", "p/0/1/a"),
        ("a[::-1, i:, :j, k]", "a/[::-1,i::,:j:,k]"),
        ("m.(a + b).c", "open(m, (a + b))/c"),
        ("((-), (- x), (x -), (+ 1), (`f` x), (.a[0]))", "{-, negate(x), (x - _), (_ + 1), (_ f x), _/a/[0]}"),
        ("[1, 2,]", "[1, 2]"),
        ("let a[i] = 0 let f[n] x = x in let r.b = 1 in r", "(let set(a/[i], 0); function f; let set(r/b, 1); r)"),
    ] {
        assert_eq!(show(&exp(text)), grouped, "{text}");
    }
}

#[test]
fn literals_have_their_values() {
    use Literal::{Float, Int};
    for (text, value, suffix) in [
        ("1_000", Int(1000), None),
        ("0b101u8", Int(5), Some(Primitive::U8)),
        ("0xf32", Int(0xf32), None),
        ("0xffi16", Int(255), Some(Primitive::I16)),
        ("-9223372036854775808i64", Int(i64::MIN.into()), Some(Primitive::I64)),
        ("1e-3", Float(0.001), None),
        (".5", Float(0.5), None),
        ("2f16", Float(2.0), Some(Primitive::F16)),
        ("0.1f32", Float(0.1f32.into()), Some(Primitive::F32)),
        ("0x1.fp3", Float(15.5), None),
        ("0x1.0p-1074f64", Float(f64::from_bits(1)), Some(Primitive::F64)),
        ("'é'", Int(0xe9), None),
        ("'\\''", Int(39), None),
    ] {
        let ExpKind::Literal(found, ty) = exp(text).kind else { panic!("{text} is not a literal") };
        assert_eq!((found, ty), (value, suffix), "{text}");
    }
    let ExpKind::String(bytes) = exp(r#""é\n\"\65\\""#).kind else { panic!("not a string") };
    assert_eq!(&*bytes, "é\n\"A\\".as_bytes());
}

#[test]
fn a_byte_order_mark_and_carriage_returns_are_blank() {
    let declarations = parse("\u{feff}-- a comment\r\ndef a = 1 -- another\rdef b = 2 -- no final newline").unwrap();
    assert_eq!(declarations.len(), 2);
}

#[test]
fn every_prefix_of_a_program_parses_or_is_a_syntax_error() {
    let text = "module m (p: {type~ t 'a val (+) [n]: *[n]f32 -> ?[k].[k]f32}) : s with t = #a | #b i8 = {\n\
                #[inline(é, 1)] def (a, {b = _}) +^ c = loop x for i < 0x1.8p1 do let y[1:].f = \"é\" in\n\
                match 'x' case -1 -> (\\z: t -> z) `m.f` ??? :> [n]u8 }";
    assert!(parse(text).is_ok());
    for (end, _) in text.char_indices().skip(1) {
        assert_eq!(parse(&text[..end]).expect_err(&text[..end]).category, Category::Syntax);
    }
}

#[test]
fn nesting_is_limited_but_chains_are_not() {
    let check = || {
        let nested = |depth: usize| format!("def x = {}1{}", "(".repeat(depth), ")".repeat(depth));
        assert!(parse(&nested(MAX_NESTING - 1)).is_ok());
        for text in [
            nested(100_000),
            format!("def x = a{}", ".b".repeat(100_000)),
            format!("type t = {}u8", "[]".repeat(100_000)),
        ] {
            assert_eq!(parse(&text).unwrap_err().message, "this is nested more than 1000 levels deep");
        }
        assert!(parse(&format!("def x = {}1{}", "let a = 1 in ".repeat(5000), " + 1".repeat(5000))).is_ok());
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn an_error_on_a_very_long_line_gives_its_place_without_the_line() {
    let mut sources = SourceMap::default();
    let file = sources.add("data.fut", &format!("def xs =\n{}$", "1 + ".repeat(1000)));
    let text = parse_file(&sources, file).unwrap_err().render(&sources, false);
    assert_eq!(text.trim_end(), "error[syntax]: unexpected character `$`\n = at data.fut:2:4001");
}
