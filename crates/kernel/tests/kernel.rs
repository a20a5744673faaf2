//! What blocks compile to: which loops are parallel, what the IR holds, and what is refused.
//!
//! The values that kernels compute are tested against Ruby itself, in `ruby/test/jit`.

use raido_ir::{Op, Operand, Prim, ScalarType};
use raido_kernel::{
    ArrayType, Block, Capture, DType, Entry, Kernel, Layout, Place, Result, Signature, Source, Step, Word,
};

/// Names tell their kinds: `n` and `k` are integers, `m` has two axes, and `twin` shares the storage of `a`.
fn capture(name: &str) -> Capture {
    let array = |dtype, rank, storage| {
        Capture::Array(ArrayType {
            dtype,
            layout: Layout::Contiguous { rank },
            is_masked: false,
            is_scalar: false,
            storage,
        })
    };
    match name {
        "n" | "k" => Capture::Scalar(DType::I64),
        "a" | "twin" => array(DType::F64, 1, 0),
        "x" => array(DType::F64, 1, 1),
        "m" => array(DType::F64, 2, 2),
        "p" => array(DType::I64, 1, 3),
        "bytes" => array(DType::U8, 1, 4),
        "pixels" => array(DType::U8, 1, 5),
        "rng" => Capture::Generator,
        "text" => Capture::Other("a String".into()),
        _ => Capture::Absent,
    }
}

/// The kernel of `jit_for(n) { |i| body }`, which starts on line 10.
fn compile_with(body: &str, reassociate: bool) -> Result<Kernel> {
    let text = format!("{{ |i| {body} }}");
    let block =
        Block::parse(Source { text: &text, file: "test.rb", place: Place { line: 10, column: 5 }, locals: &[] })?;
    let captures = block.names().iter().map(|name| capture(&name.text)).collect();
    let kernel =
        block.specialise(&Signature { entry: Entry::For { steps: vec![Step::One] }, captures, reassociate })?;
    assert_eq!(raido_ir::verify(&kernel.program), Ok(()), "{body}");
    Ok(kernel)
}

fn compile(body: &str) -> Kernel {
    compile_with(body, true).expect(body)
}

fn refusal(body: &str) -> String {
    compile_with(body, true).expect_err("it is refused").to_string()
}

fn count(kernel: &Kernel, wanted: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    kernel.program.functions[0].body.for_each_stmt(&mut |stmt| count += usize::from(wanted(&stmt.op)));
    count
}

/// A letter for each loop from the outside in: parallel, guarded by a test, or serial.
fn schedule(body: &str) -> String {
    let letter = |line: &str| match () {
        () if line.contains("is parallel, because") => 'p',
        () if line.contains("is parallel, if") => 'g',
        () => 's',
    };
    compile(body).explanation.lines().map(letter).collect()
}

#[test]
fn loops_are_parallel_when_no_two_iterations_meet() {
    let cases = [
        ("a[i] = a[i] * x[i - 1]", "p"),
        ("a[i] = a[i - 1]", "s"),
        ("a[i] = a[i + k]", "g"),
        ("a[i] = a[0]", "g"),
        ("a[2 * i] = a[2 * i + 1] + a[2 * i - 1]", "p"),
        ("a[i] = twin[i]", "s"),
        ("a[p[i]] += 1", "s"),
        ("a[i] = x[p[i]]", "p"),
        ("a[0] = x[i]", "p"),
        ("a[i] = rng.random", "s"),
        ("raise 'no' if x[i] < 0; a[i] = 1", "s"),
        ("printf('%d', i)", "s"),
        ("(1...n).each { |j| m[i, j] = m[i, j - 1] }", "ps"),
        ("n.times { |j| m[i, j] = m[i - 1, j] }", "sp"),
        ("i.times { |j| m[j, i] = x[j] }", "pp"),
        ("n.times { |j| a[i * n + j] = 0 }", "gp"),
        ("n.times { |j| a[i + j] = 0 }", "gp"),
        ("w = CArray.double(n); n.times { |j| w[p[j]] += 1 }; a[i] = w[0]", "ps"),
        ("j = 0; while j < n; m[i, j] = 1; j += 1; end", "pp"),
        ("j = 0; while j < n; break if x[j] > 0; j += 1; end; p[i] = j", "ps"),
    ];
    for (body, expected) in cases {
        assert_eq!(schedule(body), expected, "{body}");
    }
}

#[test]
fn accumulators_are_reduced_and_recurrences_are_not() {
    let verdict = |statement: &str, reassociate| {
        let body = format!("s = 0.0; c = 0; n.times {{ |j| {statement} }}; a[i] = s + c");
        let explanation = compile_with(&body, reassociate).expect(statement).explanation;
        explanation.rsplit([',', ':']).next().unwrap_or_default().trim().to_owned()
    };
    assert_eq!(verdict("s += x[j] if x[j] > 0", true), "and it reduces `s`");
    assert_eq!(verdict("s = x[j] if x[j] > s", true), "and it reduces `s`");
    assert_eq!(verdict("s -= x[j]", false), "but it accumulates `s` in order");
    assert_eq!(verdict("c ^= p[j]", false), "and it reduces `c`");
    assert_eq!(verdict("c += k; s = x[j] * c", false), "because its iterations are independent");
    for recurrence in
        ["s = s * 0.5 + x[j]", "s = x[j] - s", "s += s", "s += x[j]; m[i, j] = s", "s = s > x[j] ? s : x[j]"]
    {
        assert_eq!(verdict(recurrence, true), "because it carries `s` from one iteration to the next", "{recurrence}");
    }
}

#[test]
fn the_words_bound_counted_inner_loops() {
    // The kernel's own loop is `0...100`, and every other word is 10.
    let word = |word| match word {
        Word::First(_) => 0,
        Word::Count(_) => 100,
        _ => 10,
    };
    let passes = |body: &str| compile(body).inner_loops.map(|loops| loops.most_passes(word));
    assert_eq!(passes("a[i] = x[i]"), Some(0));
    assert_eq!(passes("n.times { |j| a[i] += m[i, j] }"), Some(10));
    assert_eq!(passes("(0..i).each { |j| (1..n * k).each { |l| a[i] += m[l, j] } }"), Some(100 + 100 * 100));
    assert_eq!(passes("p[i].times { |j| a[i] += x[j] }"), None);
    assert_eq!(passes("a[i] *= 2 while a[i] < 1"), None);
}

#[test]
fn checks_of_indices_leave_the_loop() {
    let has_check_within = |op: &Op| matches!(op, Op::Par(_)) && op.contains(|op| matches!(op, Op::Check(_)));
    assert_eq!(count(&compile("n.times { |j| m[i, j] = x[i + j] + x[n - 1 - j] }"), has_check_within), 0);
    assert_eq!(count(&compile("a[i] = x[p[i]]"), has_check_within), 1);
}

#[test]
fn a_recurrence_stays_in_a_register() {
    let loads = |op: &Op| matches!(op, Op::Loop(_)) && op.contains(|op| matches!(op, Op::Load(..)));
    assert_eq!(count(&compile("a[i] = a[i - 1] * x[i]"), loads), 0);
    assert_eq!(count(&compile("a[i] = rng.random"), loads), 0);
}

#[test]
fn a_small_local_array_is_sorted_in_registers() {
    let kernel = compile("w = CArray.double(5); 5.times { |d| w[d] = x[i + d] }; sort(w); a[i] = w[2]");
    assert_eq!(count(&kernel, |op| matches!(op, Op::Scratch(_) | Op::Load(..))), 0);
}

#[test]
fn narrow_cells_compute_in_32_bits_where_that_is_exact() {
    let widens = |body| count(&compile(body), |op| matches!(op, Op::Prim(Prim::Convert(ScalarType::I64), _))) > 0;
    assert!(!widens("s = 0; (-1..1).each { |d| s += pixels[i + d] * 3 }; bytes[i] = s > 99 ? s / 9 : 0"));
    assert!(widens("bytes[i] = (pixels[i] << 30) / 7"));
}

#[test]
fn a_kernel_over_small_cells_keeps_them_small() {
    let widens_to = |body, bytes| {
        let kernel = compile(body);
        let vars = &kernel.program.functions[0].vars;
        let widens = |from: Operand, to: ScalarType| vars.type_of(from).elem.bytes() == 1 && to.bytes() == bytes;
        count(&kernel, |op| matches!(op, Op::Prim(Prim::Convert(to), from) if widens(from[0], *to))) > 0
    };
    let capitals = "c = pixels[i]; bytes[i] = c >= 97 && c <= 122 ? c - 32 : c";
    assert!([2, 4, 8].iter().all(|&bytes| !widens_to(capitals, bytes)));
    for body in ["bytes[i] = (pixels[i] * 77 + bytes[i] * 179) >> 8", "bytes[i] = pixels[i] > k ? 255 : 0"] {
        assert!(widens_to(body, 2) && !widens_to(body, 4) && !widens_to(body, 8), "{body}");
    }
    let cube = "bytes[i] = (pixels[i] * pixels[i] * pixels[i]) >> 16";
    assert!(widens_to(cube, 4) && !widens_to(cube, 2));
}

#[test]
fn arms_that_store_to_one_cell_become_one_store() {
    let kernel = compile(
        "if pixels[i] > 3 then bytes[i] = 1 elsif pixels[i] > 1 then bytes[i] = pixels[i + 1] else bytes[i] = 0 end",
    );
    assert_eq!(count(&kernel, |op| matches!(op, Op::Store { .. } | Op::If { .. })), 1);
}

#[test]
fn refusals_name_the_construct_and_its_place() {
    assert_eq!(refusal("a[i] = @x"), "unsupported instance variable `@x` (at line 10, column 18)");
    assert_eq!(refusal("\n  a[i] = x[i].digits"), "unsupported method `digits` of a Float (at line 11, column 10)");
    let cases = [
        ("a[i] = text", "`text` is a String"),
        ("a[i] = helper(i)", "unsupported method `helper`"),
        ("a[i] = x", "`x` is an array; index it"),
        ("a[i, i] = 1", "`a` has rank 1, but is indexed with 2 indices"),
        ("a[x[i]] = 1", "a subscript is an integer"),
        ("a[i] = 1 if p[i]", "a condition is a boolean"),
        ("a[i] = (i > 0) + 1", "a boolean is no number"),
        ("a[i] = 1i", "cannot store a Complex as float64"),
        ("p[i] = 2**-1", "Rational"),
        ("p[i] += 18446744073709551615", "above 2**63 - 1"),
        ("s += 1; a[i] = s", "`s` is read before it is assigned"),
        ("s = 1 if i > 0; a[i] = s", "only one arm"),
        ("n.times { s = 1 }; a[i] = s", "within a loop"),
        ("s = 0; 3.times { s += 0.5 }; a[i] = s", "`s` enters this loop as an Integer and comes back round as a Float"),
        ("a[i] = if i > 0 then 1 end", "no value for every cell"),
        ("a[i] = (next if i > 0; 1)", "within an operand"),
        ("i = 1; a[0] = 1", "cannot be assigned"),
        ("while true do a[i] = 1 end", "cannot end"),
        ("x.each { |v| a[i] = v }", "runs over a range"),
        ("printf('%n', i)", "unsupported conversion `%n`"),
        ("s = x[i]", "writes to no array"),
        ("a[i] = (", "does not parse"),
    ];
    for (body, expected) in cases {
        assert!(refusal(body).contains(expected), "{body}: {}", refusal(body));
    }
}

#[test]
fn deep_nesting_is_refused() {
    let nested =
        |open: &str, inside: &str, close: &str, depth| format!("{}{inside}{}", open.repeat(depth), close.repeat(depth));
    let bodies = [
        format!("a[i] = {}", nested("(", "1", ")", 50_000)),
        format!("a[i] = {}", nested("", "1", "+1", 100_000)),
        nested("if x[i] > 0\n", "a[i] = 1", "\nend", 150),
        nested("next if x[i] > 0\n", "a[i] = 1", "", 1000),
        nested("n.times { ", "a[i] = 1", " }", 60),
        format!("case i\n{}end", "when 1 then a[i] = 1\n".repeat(5000)),
    ];
    for body in bodies {
        let message = refusal(&body);
        assert!(message.contains("deep") || message.contains("does not parse"), "{message}");
    }
}

#[test]
fn names_say_how_they_are_used() {
    let text = "do |i| t = f.call(a, b[i]); c[i] += t -n + Physics::G * Math::PI end";
    let locals = ["t".to_owned(), "n".to_owned()];
    let block =
        Block::parse(Source { text, file: "test.rb", place: Place::default(), locals: &locals }).expect("it parses");
    let having = |wanted: fn(&raido_kernel::Name) -> bool| {
        block.names().iter().filter(|name| wanted(name)).map(|name| &name.text[..]).collect::<Vec<_>>()
    };
    assert_eq!(block.parameters(), ["i"]);
    assert_eq!(having(|name| name.is_assigned), ["t"]);
    assert_eq!(having(|name| name.is_stored), ["c"]);
    assert_eq!(having(|name| name.is_bare), ["t", "Physics::G", "n"]);
    assert_eq!(having(|name| !name.passed_to.is_empty()), ["a"]);
    assert_eq!(having(|name| name.is_constant), ["Physics::G"]);
}
