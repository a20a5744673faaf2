//! The Futhark front end: prelude and lowering to Raido's IR.
