//! Reads a C prototype, such as `double j0(double)` or `int (*)(const double y[2], void *params)`.

use raido::DType;
use raido_kernel::{Parameter, Prototype};

/// Words that change nothing in how a value is passed.
const IGNORED: [&str; 8] =
    ["volatile", "restrict", "__restrict", "__restrict__", "extern", "static", "inline", "register"];

const KEYWORDS: [&str; 13] = [
    "void", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Complex", "complex", "_Bool",
    "bool",
];

/// C allows 127.
const MOST_PARAMETERS: usize = 127;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub text: String,
    pub name: Option<String>,
    pub prototype: Prototype,
    pub parameter_names: Vec<Option<String>>,
}

/// Why a text is refused.
type Result<T> = std::result::Result<T, String>;

/// What a declaration's leading words name.
enum Base {
    Void,
    Number(DType),
    /// A structure or an unknown name, which can only be pointed to.
    Unknown(String),
}

impl Declaration {
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(text).map_err(|cause| format!("`{text}` does not read as a C prototype: {cause}"))
    }

    fn read(text: &str) -> Result<Self> {
        let tokens = tokens(text)?;
        let (base, _, rest) = base(tokens.strip_suffix(&[";"]).unwrap_or(&tokens))?;
        let (name, list) = match rest {
            ["*", ..] => return Err("a pointer is no value a compiled body can produce or a cell can hold".into()),
            ["(", "*", ")", "(", list @ .., ")"] => (None, list),
            ["(", "*", name, ")", "(", list @ .., ")"] | [name, "(", list @ .., ")"] if is_identifier(name) => {
                (Some(name.to_string()), list)
            }
            _ => return Err("write it as `double name(double x)` or `double (*)(double x)`".into()),
        };
        let result = match base {
            Base::Void => None,
            Base::Number(dtype) => Some(dtype),
            Base::Unknown(name) => return Err(unknown_type(&name)),
        };
        let parameters = if matches!(list, [] | ["void"]) { Vec::new() } else { split_parameters(list) };
        if parameters.len() > MOST_PARAMETERS {
            return Err(format!("a function has at most {MOST_PARAMETERS} parameters"));
        }
        let (parameters, parameter_names) = parameters.into_iter().map(parameter).collect::<Result<_>>()?;
        Ok(Self { text: text.to_owned(), name, prototype: Prototype { result, parameters }, parameter_names })
    }
}

pub fn is_identifier(token: &str) -> bool {
    token.starts_with(|first: char| !first.is_ascii_digit()) && token.chars().all(is_word_character)
}

pub fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn tokens(text: &str) -> Result<Vec<&str>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '(' | ')' | '[' | ']' | '*' | ',' | ';' => 1,
            '.' => return Err("a variable number of arguments cannot be passed".into()),
            _ if is_word_character(first) => rest.find(|next| !is_word_character(next)).unwrap_or(rest.len()),
            _ => return Err(format!("`{first}` has no place in one")),
        };
        if !IGNORED.contains(&&rest[..length]) {
            tokens.push(&rest[..length]);
        }
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn split_parameters<'a>(list: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let mut depth = 0;
    let parts = list.split(|&token| {
        depth += i32::from(token == "(") - i32::from(token == ")");
        depth == 0 && token == ","
    });
    parts.collect()
}

/// The type that the leading words name, whether it is `const`, and what follows.
fn base<'a>(mut tokens: &'a [&'a str]) -> Result<(Base, bool, &'a [&'a str])> {
    let mut keywords = Vec::new();
    let mut named = None;
    let mut is_const = false;
    loop {
        let has_type = named.is_some() || !keywords.is_empty();
        match tokens {
            ["const", ..] => is_const = true,
            [keyword, ..] if named.is_none() && KEYWORDS.contains(keyword) => keywords.push(*keyword),
            [kind @ ("struct" | "union" | "enum"), tag, ..] if !has_type => {
                named = Some(if *kind == "enum" {
                    Base::Number(DType::I32)
                } else {
                    Base::Unknown(format!("{kind} {tag}"))
                });
                tokens = &tokens[1..];
            }
            [name, ..] if !has_type && is_identifier(name) => {
                named = Some(standard_type(name).map_or_else(|| Base::Unknown(name.to_string()), Base::Number));
            }
            _ if !has_type => return Err("a type is missing".into()),
            _ => return Ok((named.map_or_else(|| keyword_type(&keywords), Ok)?, is_const, tokens)),
        }
        tokens = &tokens[1..];
    }
}

/// The names of `<stdint.h>` and `<stddef.h>`, on a machine of 64 bits.
fn standard_type(name: &str) -> Option<DType> {
    Some(match name {
        "int8_t" => DType::I8,
        "int16_t" => DType::I16,
        "int32_t" => DType::I32,
        "int64_t" | "ssize_t" | "ptrdiff_t" | "intptr_t" | "intmax_t" => DType::I64,
        "uint8_t" => DType::U8,
        "uint16_t" => DType::U16,
        "uint32_t" => DType::U32,
        "uint64_t" | "size_t" | "uintptr_t" | "uintmax_t" => DType::U64,
        _ => return None,
    })
}

/// C takes its keywords in any order.
fn keyword_type(keywords: &[&str]) -> Result<Base> {
    let mut words: Vec<&str> = keywords.iter().map(|&word| if word == "complex" { "_Complex" } else { word }).collect();
    words.sort_unstable();
    let sign = words.pop_if(|word| matches!(*word, "signed" | "unsigned"));
    let integer = |signed, unsigned| if sign == Some("unsigned") { unsigned } else { signed };
    Ok(Base::Number(match (&words[..], sign) {
        (["void"], None) => return Ok(Base::Void),
        (["_Bool" | "bool"], None) => DType::Bool,
        (["float"], None) => DType::F32,
        (["double"], None) => DType::F64,
        (["_Complex", "float"], None) => DType::Complex64,
        (["_Complex", "double"], None) => DType::Complex128,
        (["char"], None) if std::ffi::c_char::MIN == 0 => DType::U8,
        (["char"], _) => integer(DType::I8, DType::U8),
        (["short"] | ["int", "short"], _) => integer(DType::I16, DType::U16),
        ([] | ["int"], _) => integer(DType::I32, DType::U32),
        (["long"] | ["int", "long"] | ["long", "long"] | ["int", "long", "long"], _) => integer(DType::I64, DType::U64),
        _ => return Err(unknown_type(&keywords.join(" "))),
    }))
}

fn unknown_type(name: &str) -> String {
    format!(
        "`{name}` is not among the types that can be passed: C's integers, `float`, `double` and their complex forms"
    )
}

fn parameter(tokens: &[&str]) -> Result<(Parameter, Option<String>)> {
    let (base, is_const, mut rest) = base(tokens)?;
    let mut depth = 0;
    while let [token @ ("*" | "const"), after @ ..] = rest {
        depth += usize::from(*token == "*");
        rest = after;
    }
    let name_in = |tokens: &[&str]| tokens.first().filter(|token| is_identifier(token)).map(|name| name.to_string());
    if let ["(", "*", declarator @ ..] = rest {
        return Ok((Parameter::Pointer { dtype: None, is_const: false, length: None }, name_in(declarator)));
    }
    let name = name_in(rest);
    let brackets = &rest[usize::from(name.is_some())..];
    depth += usize::from(!brackets.is_empty());
    let length = declared_length(brackets)?;
    let parameter = match (base, depth) {
        (Base::Number(dtype), 0) => Parameter::Number(dtype),
        (Base::Void, 0) => return Err("a parameter cannot be `void`".into()),
        (Base::Unknown(name), 0) => return Err(unknown_type(&name)),
        (Base::Number(dtype), 1) => Parameter::Pointer { dtype: Some(dtype), is_const, length },
        _ => Parameter::Pointer { dtype: None, is_const: is_const && depth == 1, length: None },
    };
    Ok((parameter, name))
}

/// The cells of `[3]` or `[3][4]`. Those of `[]` and `[n]` are not known.
fn declared_length(mut brackets: &[&str]) -> Result<Option<u64>> {
    let mut length = (!brackets.is_empty()).then_some(1u64);
    while !brackets.is_empty() {
        let extent;
        (extent, brackets) = match brackets {
            ["[", "]", after @ ..] => (None, after),
            ["[", extent, "]", after @ ..] => (extent.parse::<u64>().ok(), after),
            _ => return Err(format!("`{}` cannot follow a parameter's name", brackets.join(" "))),
        };
        length = length.zip(extent).map(|(length, extent)| length.saturating_mul(extent));
    }
    Ok(length)
}
