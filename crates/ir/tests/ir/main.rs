//! Tests of the text form and the verifier.

mod text;
mod verify;
