//! What is known of one block in the source: its parse, where its names come from, and its plans.
//!
//! Every Proc of one block has the same instruction sequence, so a site hangs from that and lives as long as it does.

use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use magnus::block::Proc;
use magnus::gc::Marker;
use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::typed_data::Obj;
use magnus::value::{LazyId, Opaque, ReprValue};
use magnus::{DataTypeFunctions, Module, Object, RClass, Ruby, Symbol, TryConvert, TypedData, Value};
use raido_kernel::{Block, Place, Signature, Source};
use raido_ruby_base::{Call, Pinned, Result, ruby, run_cancellable};

use crate::error::{refusal, unsupported};
use crate::function::Function;
use crate::plan::{CompiledKernel, Plan, UNBOUNDED};
use crate::recent::Recent;

static INSTRUCTION_SEQUENCE: Pinned = Pinned::new();

/// A key of Ractor-local storage, under which only the main Ractor has anything.
static MAIN_RACTOR: AtomicPtr<rb_sys::rb_ractor_local_key_struct> = AtomicPtr::new(std::ptr::null_mut());

static OF: LazyId = LazyId::new("of");
static BINDING: LazyId = LazyId::new("binding");
static LOCAL_VARIABLE_GET: LazyId = LazyId::new("local_variable_get");
static CONSTANT: LazyId = LazyId::new("constant");
/// Without an `@`, Ruby code cannot reach it.
static SITE: LazyId = LazyId::new("raido_site");

pub fn define(ruby: &Ruby) -> Result<(), magnus::Error> {
    INSTRUCTION_SEQUENCE
        .set(ruby.class_object().const_get::<_, RClass>("RubyVM")?.const_get::<_, RClass>("InstructionSequence")?);
    crate::native().define_class("Site", ruby.class_object())?;
    Site::class(ruby);
    // SAFETY: with no functions in its type, Ruby neither follows nor frees what is stored under the key.
    unsafe {
        let key = rb_sys::rb_ractor_local_storage_ptr_newkey(Box::leak(Box::new(std::mem::zeroed())));
        rb_sys::rb_ractor_local_storage_ptr_set(key, key.cast());
        MAIN_RACTOR.store(key, Relaxed);
    }
    Ok(())
}

/// Where a name's value is found.
#[derive(Clone, Copy)]
pub enum Home {
    Local(rb_sys::ID),
    Constant(rb_sys::ID),
    Nowhere,
}

#[derive(TypedData)]
#[magnus(class = "Raido::Native::Site", free_immediately, mark)]
pub struct Site {
    pub block: Arc<Block>,
    /// The file and the line, and then the block's text.
    pub origin: Arc<str>,
    /// One for each of the block's names.
    pub homes: Vec<Home>,
    pub functions: Recent<Arc<Function>>,
    /// The `Raido::Native::Scope`, which finds constants.
    scope: Opaque<Value>,
    plans: Recent<(Arc<Plan>, Opaque<Value>)>,
}

impl DataTypeFunctions for Site {
    fn mark(&self, marker: &Marker) {
        marker.mark(self.scope);
        self.plans.each(|&(_, kernel)| marker.mark(kernel));
    }
}

impl Site {
    #[cold]
    fn new(block: Proc) -> Result<Self> {
        let class: RClass = crate::native().const_get("Scope")?;
        let scope: Value = class.funcall("new", (block,))?;
        let (text, file, line, column): (String, String, i64, i64) = scope.funcall("source", ())?;
        let locals: Vec<String> = scope.funcall("local_names", ())?;
        let place = Place { line: line.max(0) as u32, column: column.max(0) as u32 + 1 };
        let block = parse(Source { text: &text, file: &file, place, locals: &locals })?;
        let home = |name: &raido_kernel::Name| match name.is_constant {
            true => Ok(Home::Constant(id_of(ruby().to_symbol(&name.text)))),
            false => local_home(scope, &name.text),
        };
        Ok(Self {
            homes: block.names().iter().map(home).collect::<Result<_>>()?,
            block,
            origin: format!("{file}:{line}\n\n{text}").into(),
            functions: Recent::default(),
            scope: scope.into(),
            plans: Recent::default(),
        })
    }

    /// The home of a local variable that the block need not mention.
    pub fn local(&self, name: &str) -> Result<Home> {
        local_home(ruby().get_inner(self.scope), name)
    }

    /// The plan for a signature, and the `CompiledKernel` that stands for it.
    #[inline]
    pub fn plan(&self, signature: &Signature) -> Result<(Arc<Plan>, Value)> {
        if let Some((plan, kernel)) = self.plans.find(|(plan, _)| plan.signature == *signature) {
            return Ok((plan, ruby().get_inner(kernel)));
        }
        let plan = Plan::new(&self.block, &self.origin, signature)?;
        let kernel = ruby().obj_wrap(CompiledKernel(plan.clone())).as_value();
        self.plans.add((plan.clone(), kernel.into()));
        Ok((plan, kernel))
    }
}

/// Parsing recurses on the text, so it gets the helper's stack.
pub fn parse(source: Source) -> Result<Arc<Block>> {
    run_cancellable(UNBOUNDED, || (), || Block::parse(source))?.map(Arc::new).map_err(refusal)
}

/// Refuses a String that is anything but one block.
pub fn check_block(call: Call) -> Result<Value> {
    let [text] = call.exactly()?;
    let source = Source {
        text: &String::try_convert(text)?,
        file: "(kernel)",
        place: Place { line: 1, column: 1 },
        locals: &[],
    };
    parse(source).map(|_| text)
}

fn local_home(scope: Value, name: &str) -> Result<Home> {
    let symbol: Option<Symbol> = scope.funcall("local", (name,))?;
    Ok(symbol.map_or(Home::Nowhere, |symbol| Home::Local(id_of(symbol))))
}

fn id_of(symbol: Symbol) -> rb_sys::ID {
    // SAFETY: it is a symbol, which this keeps for ever.
    unsafe { rb_sys::rb_sym2id(symbol.as_raw()) }
}

/// One Proc of a site, with the variables around it. It stays on the stack, where it keeps the site alive.
pub struct Closure {
    pub proc: Proc,
    site: Obj<Site>,
    binding: Value,
}

impl Drop for Closure {
    #[inline]
    fn drop(&mut self) {
        std::hint::black_box(self.site);
    }
}

impl Closure {
    /// The block that the running method was given.
    #[inline]
    pub fn given(method: &str) -> Result<Self> {
        if !ruby().block_given() {
            unsupported!("`{method}` needs a block, and none was given");
        }
        Self::of(ruby().block_proc()?)
    }

    #[inline]
    pub fn of(proc: Proc) -> Result<Self> {
        check_ractor()?;
        let code: Value = INSTRUCTION_SEQUENCE.get().funcall(*OF, (proc,))?;
        let site = match site_of(code)? {
            Some(site) => site,
            None => attach_site(code, proc)?,
        };
        Ok(Self { proc, site, binding: proc.funcall(*BINDING, ())? })
    }

    #[inline]
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// The present value of a name, if it has one.
    #[inline]
    pub fn read(&self, home: Home) -> Result<Option<Value>> {
        let ask = |receiver: Value, method: &LazyId, name| -> Result<Value> {
            // SAFETY: the name was a symbol's.
            let name = unsafe { Value::from_raw(rb_sys::rb_id2sym(name)) };
            Ok(receiver.funcall(**method, (name,))?)
        };
        match home {
            Home::Local(name) => ask(self.binding, &LOCAL_VARIABLE_GET, name).map(Some),
            Home::Constant(name) => {
                let scope = ruby().get_inner(self.site.scope);
                Ok(Some(ask(scope, &CONSTANT, name)?).filter(|value| value.as_raw() != scope.as_raw()))
            }
            Home::Nowhere => Ok(None),
        }
    }
}

/// Every Ractor sees a block's site, but its Ruby objects are the main one's.
#[inline]
fn check_ractor() -> Result<()> {
    // SAFETY: the key was made by `define`.
    if unsafe { rb_sys::rb_ractor_local_storage_ptr(MAIN_RACTOR.load(Relaxed)) }.is_null() {
        unsupported!("kernels run only in the main Ractor");
    }
    Ok(())
}

#[inline]
fn site_of(code: Value) -> Result<Option<Obj<Site>>> {
    Ok(magnus::RTypedData::from_value(code).map(|code| code.ivar_get(*SITE)).transpose()?.flatten())
}

#[cold]
fn attach_site(code: Value, proc: Proc) -> Result<Obj<Site>> {
    let site = Site::new(proc)?;
    let scope = ruby().get_inner(site.scope);
    // Another thread may have been making one too.
    let site = site_of(code)?.unwrap_or_else(|| ruby().obj_wrap(site));
    std::hint::black_box(scope);
    magnus::RTypedData::from_value(code).map(|code| code.ivar_set(*SITE, site)).transpose()?;
    Ok(site)
}
