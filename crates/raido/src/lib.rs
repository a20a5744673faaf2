//! An array compiler and runtime.
