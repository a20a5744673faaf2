//! The values of scalar operations.
