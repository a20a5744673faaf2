//! The elementary functions.
