//! Calling a compiled program: what it takes, where it runs, and where its time goes.

pub mod composite;
pub mod gpu;
pub mod instance;
pub mod interface;
pub mod loaded;
pub mod profile;
