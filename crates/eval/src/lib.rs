//! Runs Raido's IR without a C compiler.
