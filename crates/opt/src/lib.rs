//! Raido's IR-to-IR passes.
