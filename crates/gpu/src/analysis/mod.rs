//! What the lowering has to know about code in loop form.

pub mod access;
pub mod size;
pub mod storage;
