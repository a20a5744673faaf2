//! The hot tier: a plan's program as native code.

use raido_codegen::{Generated, Target};
use raido_ir::Program;
use raido_runtime::{Buffer, Cache, Compiler, Context, EntryPoint, Library, Provenance, ResultLayout, Span};

use super::{internal, table};
use crate::error::refuse;
use crate::{Error, ErrorKind, Result};

pub(super) struct Compiled {
    /// Valid while the library is loaded.
    pub entry: EntryPoint<'static>,
    _library: Library,
}

impl Compiled {
    /// A missing C compiler is an error of the kind `File`.
    pub fn build(program: &Program) -> Result<Self> {
        let compiler = Compiler::from_environment().map_err(|cause| Error::new(ErrorKind::File, cause.to_string()))?;
        let units = translate(&mut program.clone())?.units;
        let build = || table::with_scratch_folder(|folder| compiler.build_in(folder, &units));
        let provenance = Provenance { origin: "an array expression", units: &units };
        let code = match Cache::from_environment() {
            Ok(Some(cache)) => cache.get_or_build(compiler.key(&units), provenance, build),
            _ => build(),
        };
        // SAFETY: the code was generated for this processor, and has just been built or checked.
        unsafe { Self::load(&code.map_err(internal)?) }
    }

    /// # Safety
    /// The code was built from what [`translate`] gave.
    pub unsafe fn load(code: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let library = unsafe { Library::load(code) }.map_err(internal)?;
        // SAFETY: the entry point is an address in the library, which stays loaded for as long as it is kept.
        let entry =
            unsafe { std::mem::transmute::<EntryPoint<'_>, EntryPoint<'static>>(library.entry(0).map_err(internal)?) };
        Ok(Self { entry, _library: library })
    }

    /// # Safety
    /// The borrowed spans and the targets are valid for the program, and the layouts are those of its results.
    #[inline]
    pub unsafe fn call(
        &self,
        context: &mut Context,
        spans: [&[Span]; 2],
        layouts: &[ResultLayout],
        take: impl FnMut(Buffer, &[i64]),
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { context.call_in_place(self.entry, spans, layouts, take) }?)
    }
}

/// Optimises a program, and generates its C.
pub(super) fn translate(program: &mut Program) -> Result<Generated> {
    let options = raido_codegen::Options { target: target()?, threads: true, vectors: true, units: 1 };
    let _translating = table::translating();
    raido_opt::optimise(program, &raido_opt::Options::default()).map_err(internal)?;
    Ok(raido_codegen::generate(program, &options))
}

/// The target that `RAIDO_TARGET` names, or else the fastest that runs here.
fn target() -> Result<Target> {
    let wanted = std::env::var_os("RAIDO_TARGET").unwrap_or_default();
    match Target::ALL.into_iter().find(|target| target.runs_here() && (wanted.is_empty() || wanted == target.name())) {
        Some(target) => Ok(target),
        None => refuse!(Value, "RAIDO_TARGET is `{}`, which is no target that runs here", wanted.display()),
    }
}
