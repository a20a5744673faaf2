//! Futhark's syntax: lexer, parser and diagnostics.
