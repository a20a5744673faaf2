//! The C function of a prototype, around a kernel: for this process, or for a program without Raido.

use raido::DType;
use raido_kernel::{Kernel, Parameter, Prototype, Span, UNKNOWN_LENGTH, Word};

use super::prototype::is_word_character;

/// The variable through which a hosted wrapper reaches its kernel.
pub const HOST: &str = "rd_host";

const STANDALONE_RUNTIME: &str = include_str!("standalone.c");

/// A wrapper that hands its arguments to [`HOST`].
pub fn hosted(symbol: &str, prototype: &Prototype) -> String {
    let host = format!("struct {{\n  void (*call)(void *, void *, void *);\n  void *callback;\n}} {HOST};\n\n");
    host + &definition(symbol, prototype, &format!("  {HOST}.call({HOST}.callback, given, &result);\n"))
}

/// A file that defines `symbol`, and otherwise only names that start with it. A failing call returns zero.
///
/// `listing` is the kernel's C, and `captured` the words of its captures. `None` if it needs an address.
pub fn standalone(
    symbol: &str,
    prototype: &Prototype,
    kernel: &Kernel,
    listing: &str,
    captured: &[[u64; 2]],
) -> Option<String> {
    let word = |&word: &Word| match word {
        Word::Argument(at) => Some(format!("given[{at}][0].integer, ")),
        Word::ArgumentImaginary(at) => Some(format!("given[{at}][1].integer, ")),
        Word::Scalar(id) => Some(format!("{:#x}ull, ", captured[id][0])),
        Word::Imaginary(id) => Some(format!("{:#x}ull, ", captured[id][1])),
        _ => None,
    };
    let span = |&span: &Span| match span {
        Span::Pointee(at) => {
            Some(format!("      {{.cells = (void *)a{at}, .shape = {{a{at} ? {UNKNOWN_LENGTH} : 0}}}},\n"))
        }
        Span::Output => Some(format!("      {{.cells = &result, .shape = {{{}}}}},\n", prototype.result?.parts())),
        _ => None,
    };
    let words: String = kernel.words.iter().map(word).collect::<Option<_>>()?;
    let spans: String = kernel.spans.iter().map(span).collect::<Option<_>>()?;
    let first = format!("      {{.cells = words, .shape = {{{}}}}},\n", kernel.words.len());
    let call = format!(
        "  u64 words[] = {{{words}0}};\n  rd_value arguments[] = {{\n{first}{spans}  }};\n  \
         if (rd_alone_call(arguments)) result = 0;\n"
    );
    let rename = |text: &str| prefix_names(text, symbol);
    let definition = definition(symbol, prototype, &rename(&call));
    Some(format!("{}\n{}\n{definition}", rename(listing), rename(STANDALONE_RUNTIME)))
}

/// Puts a prefix before the names of generated code, so that several files can be linked together.
fn prefix_names(text: &str, prefix: &str) -> String {
    let rename = |word: &str| if word.starts_with("rd_") { format!("{prefix}_{word}") } else { word.to_owned() };
    text.split_inclusive(|character| !is_word_character(character)).map(rename).collect()
}

/// The function, in which `call` finds two words for each argument in `given`, and sets `result`.
fn definition(symbol: &str, prototype: &Prototype, call: &str) -> String {
    let declare = |(at, parameter): (usize, &Parameter)| match *parameter {
        Parameter::Number(dtype) => format!("{} a{at}", c_type(dtype)),
        Parameter::Pointer { dtype, is_const, .. } => {
            format!("{}{} *a{at}", if is_const { "const " } else { "" }, dtype.map_or("void", c_type))
        }
    };
    let gather = |(at, parameter): (usize, &Parameter)| match *parameter {
        Parameter::Number(dtype) if dtype.is_complex() => {
            format!("{{{{.real = __real__ a{at}}}, {{.real = __imag__ a{at}}}}}, ")
        }
        Parameter::Number(dtype) if dtype.is_float() => format!("{{{{.real = a{at}}}}}, "),
        _ => format!("{{{{(u64)a{at}}}}}, "),
    };
    let parameters = || prototype.parameters.iter().enumerate();
    let list = Some(parameters().map(declare).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty());
    let list = list.unwrap_or_else(|| "void".to_owned());
    let given = parameters().map(gather).collect::<String>();
    let (returned, kept, ending) = match prototype.result.map(c_type) {
        Some(result) => (result, result, "  return result;\n"),
        None => ("void", "int", ""),
    };
    format!(
        "{returned} {symbol}({list}) {{\n  \
         union {{\n    u64 integer;\n    f64 real;\n  }} given[][2] = {{{given}{{{{0}}}}}};\n  \
         {kept} result;\n{call}{ending}}}\n"
    )
}

fn c_type(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "_Bool",
        DType::Complex64 => "float _Complex",
        DType::Complex128 => "double _Complex",
        _ => dtype.name(),
    }
}
