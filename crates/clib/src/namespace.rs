//! Renames what a unit of generated C defines, so that several can stand in one file.
//!
//! Outside functions the code generator defines only names that start with `rd_` or `RD_`, and the types of vectors and
//! masks. Its macros paste names together, so a name is renamed word by word: the parts of a name then paste into its
//! new form.

use std::collections::HashSet;

/// Names that `abi.h` defines stay as they are, like comments and literals.
pub fn enclose(text: &str, space: &str) -> String {
    let common: HashSet<&str> = tokens(raido_runtime::HEADER).map(|(token, _)| token).collect();
    let mut renamed = String::with_capacity(text.len() * 5 / 4);
    for (token, rest) in tokens(text) {
        let is_pasted = rest.starts_with("##");
        let is_name = token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
        match is_name && (is_pasted || !common.contains(token)) {
            true => rename(token, is_pasted, space, &mut renamed),
            false => renamed += token,
        }
    }
    renamed
}

fn rename(name: &str, is_pasted: bool, space: &str, renamed: &mut String) {
    let mut words = name.split('_').enumerate().peekable();
    while let Some((position, word)) = words.next() {
        let is_last = words.peek().is_none();
        if is_vector_type(word, is_pasted && is_last) {
            renamed.extend([space, "_"]);
        }
        renamed.extend([word, if is_last { "" } else { "_" }]);
        if position == 0 && !is_last && word.eq_ignore_ascii_case("rd") {
            renamed.extend([space, "_"]);
        }
    }
}

/// Such as `vf32` and `m64`. The start of one counts if the rest is pasted on.
fn is_vector_type(word: &str, is_pasted: bool) -> bool {
    match word.trim_end_matches(|last: char| last.is_ascii_digit()) {
        "v" => is_pasted && word == "v",
        start @ ("vi" | "vu" | "vf" | "m") => is_pasted || start != word,
        _ => false,
    }
}

/// Each comment, literal, word or other character, with the text after it.
fn tokens(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let length = match text.chars().next()? {
            '/' if text.starts_with("/*") => text.find("*/").map(|end| end + 2),
            '/' if text.starts_with("//") => text.find('\n'),
            quote @ ('"' | '\'') => literal_length(text.as_bytes(), quote as u8),
            first if is_word(first) => text.find(|character| !is_word(character)),
            other => Some(other.len_utf8()),
        };
        let token;
        (token, text) = text.split_at(length.unwrap_or(text.len()));
        Some((token, text))
    })
}

fn literal_length(text: &[u8], quote: u8) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != quote {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

#[cfg(test)]
mod tests {
    use super::enclose;

    #[test]
    fn pasted_names_agree_with_whole_ones() {
        assert_eq!(enclose("rd_min_##V vi32 rd_min_vi32", "x"), "rd_x_min_##V x_vi32 rd_x_min_x_vi32");
        assert_eq!(enclose("v##T##_cells vf##n m##n vf64_cells", "x"), "x_v##T##_cells x_vf##n x_m##n x_vf64_cells");
    }

    #[test]
    fn the_interface_locals_and_the_users_text_stay() {
        let text = r#"rd_worker *v12 = v[m], f32 RD_CELLS; /* it's rd_a */ "rd_b \" m32" '"' 0x1p32"#;
        assert_eq!(enclose(text, "x"), text);
    }
}
