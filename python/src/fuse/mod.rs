//! The native side of `raido.fuse`: the graph that a trace builds, and the replay of finished traces.

mod dispatch;
mod graph;
mod replay;

use pyo3::prelude::*;

pub(crate) fn define(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<graph::Term>()?;
    module.add_class::<graph::Recorder>()?;
    module.add_class::<graph::Function>()?;
    module.add_class::<replay::Replay>()?;
    module.add_class::<dispatch::Dispatcher>()
}
