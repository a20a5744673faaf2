//! What is known of one block in the source: its parse, where its names come from, and its plans.
//!
//! Every Proc of one block has the same instruction sequence, so a site hangs from that and lives as long as it does.

use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use magnus::block::Proc;
use magnus::gc::Marker;
use magnus::rb_sys::{AsRawId, AsRawValue, FromRawValue};
use magnus::typed_data::Obj;
use magnus::value::{LazyId, Opaque, ReprValue};
use magnus::{
    Class, DataTypeFunctions, Module, Object, RClass, RModule, RTypedData, Ruby, Symbol, TryConvert, TypedData, Value,
};
use raido_kernel::{Block, Place, Signature, Source};
use raido_ruby_base::{Call, Pinned, Result, nil, protect, ruby, run_cancellable};
use rb_sys::VALUE;

use crate::error::{refusal, unsupported};
use crate::function::Function;
use crate::plan::{CompiledKernel, Plan, UNBOUNDED};
use crate::recent::Recent;

static INSTRUCTION_SEQUENCE: Pinned = Pinned::new();
/// A `WeakKeyMap` from instruction sequences to sites. Before Ruby had that class, they were not frozen, and so
/// hold their sites themselves.
static SITES: Pinned = Pinned::new();

/// A key of Ractor-local storage, under which only the main Ractor has anything.
static MAIN_RACTOR: AtomicPtr<rb_sys::rb_ractor_local_key_struct> = AtomicPtr::new(std::ptr::null_mut());

static OF: LazyId = LazyId::new("of");
static BINDING: LazyId = LazyId::new("binding");
static LOCAL_VARIABLE_GET: LazyId = LazyId::new("local_variable_get");
static CONSTANT: LazyId = LazyId::new("constant");
static ELEMENT: LazyId = LazyId::new("[]");
/// Without an `@`, Ruby code cannot reach it.
static SITE: LazyId = LazyId::new("raido_site");

pub fn define(ruby: &Ruby) -> Result<(), magnus::Error> {
    INSTRUCTION_SEQUENCE
        .set(ruby.class_object().const_get::<_, RClass>("RubyVM")?.const_get::<_, RClass>("InstructionSequence")?);
    crate::native().define_class("Site", ruby.class_object())?;
    Site::class(ruby);
    let object_space: RModule = ruby.class_object().const_get("ObjectSpace")?;
    if object_space.funcall("const_defined?", ("WeakKeyMap",))? {
        SITES.set(object_space.const_get::<_, RClass>("WeakKeyMap")?.new_instance(())?);
    }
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
        // SAFETY: there is a block.
        Self::find(|| unsafe { rb_sys::rb_block_proc() })
    }

    #[inline]
    pub fn of(proc: Proc) -> Result<Self> {
        Self::find(|| proc.as_raw())
    }

    /// Guarding a call of Ruby's costs as much as a quick one, so here and in [`Self::read_all`] several share a guard.
    #[inline]
    fn find(proc: impl FnOnce() -> VALUE) -> Result<Self> {
        check_ractor()?;
        let [of, binding_name] = [&OF, &BINDING].map(raw_id);
        let mut found = [nil().as_raw(); 3];
        // SAFETY: the values are Ruby's own, and stay on the stack.
        let binding = protect(|| unsafe {
            let proc = proc();
            let code = rb_sys::rb_funcallv(INSTRUCTION_SEQUENCE.get().as_raw(), of, 1, &proc);
            found = [proc, code, site_of(code)];
            if rb_sys::NIL_P(code) { code } else { rb_sys::rb_funcallv(proc, binding_name, 0, std::ptr::null()) }
        })?;
        // SAFETY: Ruby has just given them.
        let [proc, code, site] = found.map(|value| unsafe { Value::from_raw(value) });
        let proc = Proc::from_value(proc).expect("a block is a Proc");
        let site = if site.is_nil() { attach_site(code, proc)? } else { Obj::try_convert(site)? };
        Ok(Self { proc, site, binding })
    }

    #[inline]
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// The present value of a name, if it has one.
    pub fn read(&self, home: Home) -> Result<Option<Value>> {
        let mut value = [None];
        self.read_all(&[home], &mut value).map(|()| value[0])
    }

    /// The same for several names. `values` is on the stack.
    #[inline]
    pub fn read_all(&self, homes: &[Home], values: &mut [Option<Value>]) -> Result<()> {
        let scope = ruby().get_inner(self.site.scope).as_raw();
        let [local, constant] = [&LOCAL_VARIABLE_GET, &CONSTANT].map(raw_id);
        // SAFETY: the receivers are alive, and the name was a symbol's.
        let ask =
            |receiver, method, name| unsafe { rb_sys::rb_funcallv(receiver, method, 1, &rb_sys::rb_id2sym(name)) };
        let read = || {
            for (&home, value) in homes.iter().zip(values) {
                let found = match home {
                    Home::Local(name) => ask(self.binding.as_raw(), local, name),
                    Home::Constant(name) => ask(scope, constant, name),
                    Home::Nowhere => scope,
                };
                // SAFETY: Ruby has just given it.
                *value = (found != scope).then(|| unsafe { Value::from_raw(found) });
            }
            scope
        };
        protect(read).map(drop)
    }
}

#[inline]
fn raw_id(name: &LazyId) -> rb_sys::ID {
    LazyId::get_inner_with(name, &ruby()).as_raw()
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

/// The site of an instruction sequence, or `nil`.
///
/// # Safety
/// It may raise.
#[inline]
unsafe fn site_of(code: VALUE) -> VALUE {
    // SAFETY: the caller's promise.
    unsafe {
        match SITES.get() {
            sites if sites.is_nil() => rb_sys::rb_ivar_get(code, raw_id(&SITE)),
            sites => rb_sys::rb_funcallv(sites.as_raw(), raw_id(&ELEMENT), 1, &code),
        }
    }
}

#[cold]
fn attach_site(code: Value, proc: Proc) -> Result<Obj<Site>> {
    let site = Site::new(proc)?;
    let scope = ruby().get_inner(site.scope);
    // Another thread may have been making one too.
    // SAFETY: the call is guarded.
    let earlier = Option::<Obj<Site>>::try_convert(protect(|| unsafe { site_of(code.as_raw()) })?)?;
    let site = earlier.unwrap_or_else(|| ruby().obj_wrap(site));
    std::hint::black_box(scope);
    match RTypedData::from_value(code).filter(|_| SITES.get().is_nil()) {
        Some(code) => code.ivar_set(*SITE, site)?,
        None => _ = SITES.get().funcall::<_, _, Value>("[]=", (code, site))?,
    }
    Ok(site)
}
