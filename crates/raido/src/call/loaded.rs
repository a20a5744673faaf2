//! A program's native code in this process. Any number of threads may call it at once, each with a context.

#![allow(unsafe_code, reason = "here native code is loaded, once its target has been checked")]

use raido_runtime::{EntryPoint, Library, ResultLayout};

use crate::compile::object::Code;
use crate::compile::target;
use crate::{Error, Object};

pub struct Loaded {
    /// They point into the library, and are never lent for longer than it lives.
    entries: Vec<(EntryPoint<'static>, Vec<ResultLayout>)>,
    pub(crate) library: Library,
}

impl Loaded {
    pub fn new(object: &Object) -> Result<Self, Error> {
        let Code::Native { target, library, .. } = &object.code else {
            return Err(Error::Usage("the program is compiled for a GPU".into()));
        };
        if !target.runs_here() {
            let built = target.name();
            let here = target::fastest_here().name();
            return Err(Error::Usage(format!(
                "the program is compiled for {built}, which this processor lacks: compile it with RAIDO_TARGET={here}"
            )));
        }
        // SAFETY: an object holds what the code generator and the C compiler made, and its target runs here.
        let library = unsafe { Library::load(library) }?;
        let mut entries = Vec::new();
        for (index, signature) in object.interface.entries.iter().enumerate() {
            let types = signature.results.iter().flat_map(|slot| &slot.types);
            let layouts = types.map(|ty| ResultLayout { cell_bytes: ty.elem.bytes(), rank: ty.rank }).collect();
            // SAFETY: the code does not move with its handle, and `entry` shortens the lifetime again.
            let entry = unsafe { std::mem::transmute::<EntryPoint<'_>, EntryPoint<'static>>(library.entry(index)?) };
            entries.push((entry, layouts));
        }
        Ok(Self { entries, library })
    }

    /// An entry point by its number, and the layouts of its results.
    #[inline]
    pub fn entry(&self, index: usize) -> (EntryPoint<'_>, &[ResultLayout]) {
        let (entry, layouts) = &self.entries[index];
        (*entry, layouts)
    }
}
