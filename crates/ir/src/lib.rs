//! Raido's intermediate representation.
