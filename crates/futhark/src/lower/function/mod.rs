//! Functions: applying them, sharing their instances, and closing those over what they capture.

pub mod apply;
pub mod instance;
pub mod link;
