//! The native side of `raido.fuse`: the graph that a trace builds, and the replay of finished traces.

mod dispatch;
mod machine;
mod names;
mod recorder;
mod replay;
mod tape;
mod term;

use pyo3::prelude::*;

pub(crate) fn define(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<term::Term>()?;
    module.add_class::<recorder::Recorder>()?;
    module.add_class::<recorder::Function>()?;
    module.add_class::<replay::Replay>()?;
    module.add_class::<dispatch::Dispatcher>()
}
