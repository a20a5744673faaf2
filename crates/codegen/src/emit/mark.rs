//! Notes which loop each thread is in, for a profiler to sample.

use raido_ir::{OriginId, ScalarType};

use super::Emitter;
use crate::MARK_FUNCTION;
use crate::c::CType;
use crate::module::Module;

/// With this model of thread-local storage, a note is a single store.
const MARK: &str = "RD_SHARED __thread volatile u32 rd_mark __attribute__((tls_model(\"initial-exec\")))";

impl Module<'_> {
    pub fn mark_loops(&mut self) {
        self.marks_loops = true;
        self.declare(format!("extern {MARK};"));
        self.definitions.push(format!("{MARK};\nvolatile u32 *{MARK_FUNCTION}(void) {{ return &rd_mark; }}\n"));
    }
}

impl Emitter<'_, '_> {
    pub(super) fn marked(&mut self, origin: Option<&OriginId>, emit: impl FnOnce(&mut Self)) {
        let is_noted =
            |origin: &&OriginId| self.module.marks_loops && origin.index() < self.module.program.origins.len();
        let Some(origin) = origin.filter(is_noted) else { return emit(self) };
        let outer = self.code.define(CType::Scalar(ScalarType::U32), "rd_mark");
        self.code.line(format_args!("rd_mark = {};", origin.0 + 1));
        emit(self);
        self.code.line(format_args!("rd_mark = {outer};"));
    }
}
