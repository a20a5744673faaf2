//! The two namespaces: the table of their differences, and their classes.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use magnus::value::ReprValue;
use magnus::{Class as _, ExceptionClass, Module, RClass, Ruby, Value};
use raido::array::{ErrorKind, MAX_RANK, Operation};
use raido::{DType, Random};
use raido_ruby_base::{Call, Face, Pinned, Result, allocator, raise, refuse, standard_exception};

/// The class of each of [`DType::ALL`].
const CLASS_NAMES: [&str; 15] = [
    "Bit", "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64", "HFloat", "BFloat", "SFloat",
    "DFloat", "SComplex", "DComplex",
];

/// What `Numo` and `Cumo` do differently.
pub struct Conventions {
    /// Whether its arrays may be on a GPU.
    pub uses_devices: bool,
    /// Whether `free` says if there was anything to free. Otherwise it gives the array.
    pub free_reports: bool,
    pub max_rank: usize,
    /// What `Int8` with `UInt8` gives.
    pub mixed_bytes: DType,
    /// The two halves of `divmod`. The second is also `%`.
    pub division: [Operation; 2],
    /// The type of `count_true` along an axis.
    pub count: DType,
}

pub struct Namespace {
    pub face: &'static Face,
    pub conventions: Conventions,
    /// Whether a result without axes is a Ruby number. This is Cumo's compatible mode.
    pub gives_numbers: AtomicBool,
    pub random: Mutex<Random>,
    pub errors: Errors,
    pub module: Pinned,
    pub narray: Pinned,
    pub robject: Pinned,
    pub nmath: Pinned,
    classes: [Pinned; 15],
    maths: [Pinned; 15],
}

pub struct Errors {
    pub cast: Pinned,
    pub dimension: Pinned,
    pub operation: Pinned,
    pub shape: Pinned,
    pub value: Pinned,
    pub memory: Pinned,
}

pub static NUMO_FACE: Face =
    Face { name: "Numo", exception: |ruby, kind| NUMO.exception(ruby, kind), wrap: Some(|array| NUMO.wrap(array)) };
pub static CUMO_FACE: Face =
    Face { name: "Cumo", exception: |ruby, kind| CUMO.exception(ruby, kind), wrap: Some(|array| CUMO.wrap(array)) };

pub static NUMO: Namespace = Namespace::new(
    &NUMO_FACE,
    true,
    Conventions {
        uses_devices: false,
        free_reports: false,
        max_rank: MAX_RANK,
        mixed_bytes: DType::I8,
        division: [Operation::Quotient, Operation::Remainder],
        count: DType::I64,
    },
);

pub static CUMO: Namespace = Namespace::new(
    &CUMO_FACE,
    false,
    Conventions {
        uses_devices: true,
        free_reports: true,
        max_rank: 12,
        mixed_bytes: DType::I16,
        division: [Operation::FloorDivide, Operation::Modulo],
        count: DType::U64,
    },
);

impl Namespace {
    const fn new(face: &'static Face, gives_numbers: bool, conventions: Conventions) -> Self {
        Self {
            face,
            conventions,
            gives_numbers: AtomicBool::new(gives_numbers),
            random: Mutex::new(Random { seed: 0, stream: 0, position: 0 }),
            errors: Errors {
                cast: Pinned::new(),
                dimension: Pinned::new(),
                operation: Pinned::new(),
                shape: Pinned::new(),
                value: Pinned::new(),
                memory: Pinned::new(),
            },
            module: Pinned::new(),
            narray: Pinned::new(),
            robject: Pinned::new(),
            nmath: Pinned::new(),
            classes: [const { Pinned::new() }; 15],
            maths: [const { Pinned::new() }; 15],
        }
    }

    pub fn define_classes(&'static self, ruby: &Ruby) -> Result<(), magnus::Error> {
        let module = self.module.set(ruby.define_module(self.face.name)?);
        let narray = self.narray.set(module.define_class("NArray", ruby.class_object())?);
        narray.undef_default_alloc_func();
        let Errors { cast, dimension, operation, shape, value, memory } = &self.errors;
        let errors =
            [("Cast", cast), ("Dimension", dimension), ("Operation", operation), ("Shape", shape), ("Value", value)];
        for (name, error) in errors {
            error.set(narray.define_error(format!("{name}Error"), ruby.exception_standard_error())?);
        }
        memory.set(ruby.exception_no_mem_error());
        self.nmath.set(module.define_module("NMath")?);
        self.define_allocator(self.robject.set(module.define_class("RObject", narray)?));
        for (dtype, name) in DType::ALL.into_iter().zip(CLASS_NAMES) {
            let class = self.classes[dtype as usize].set(module.define_class(name, narray)?);
            self.define_allocator(class);
            if dtype.is_inexact() {
                self.maths[dtype as usize].set(class.define_module("Math")?);
            }
        }
        Ok(())
    }

    fn define_allocator(&self, class: RClass) {
        if std::ptr::eq(self, &CUMO) { allocator!(CUMO_FACE, class) } else { allocator!(NUMO_FACE, class) }
    }

    /// The namespace whose arrays have this face.
    #[inline]
    pub fn with_face(face: &Face) -> Option<&'static Self> {
        [&NUMO, &CUMO].into_iter().find(|namespace| std::ptr::eq(namespace.face, face))
    }

    #[inline]
    pub fn class(&self, dtype: DType) -> RClass {
        self.classes[dtype as usize].class()
    }

    /// The classes of the types that `filter` accepts.
    pub fn classes(&self, filter: fn(DType) -> bool) -> impl Iterator<Item = RClass> {
        DType::ALL.into_iter().filter(move |&dtype| filter(dtype)).map(|dtype| self.class(dtype))
    }

    /// The `Math` module of a floating-point type.
    pub fn math(&self, dtype: DType) -> &Pinned {
        &self.maths[dtype as usize]
    }

    #[inline]
    pub fn gives_numbers(&self) -> bool {
        self.gives_numbers.load(Relaxed)
    }

    #[inline]
    pub fn check_rank(&self, rank: usize) -> Result<()> {
        if rank > self.conventions.max_rank {
            refuse!(Axis, "an array has at most {} dimensions, not {rank}", self.conventions.max_rank);
        }
        Ok(())
    }

    fn exception(&self, ruby: &Ruby, kind: ErrorKind) -> ExceptionClass {
        match kind {
            ErrorKind::Shape => self.errors.shape.exception(),
            ErrorKind::Axis | ErrorKind::Limit => self.errors.dimension.exception(),
            ErrorKind::Memory => self.errors.memory.exception(),
            _ => standard_exception(ruby, kind),
        }
    }

    /// Gives the engine's errors this namespace's classes.
    #[inline]
    pub fn raising(&self, outcome: Result<Value>) -> Result<Value> {
        outcome.map_err(|error| self.face.exception_for(error).into())
    }

    fn kind_of(&self, owner: Value) -> Option<Kind> {
        let among = |owners: &[Pinned]| owners.iter().rposition(|known| known.holds(owner));
        match among(&self.classes).or_else(|| among(&self.maths)) {
            Some(at) => Some(Kind::Numbers(DType::ALL[at])),
            None if self.robject.holds(owner) => Some(Kind::Objects),
            None => (self.narray.holds(owner) || self.nmath.holds(owner)).then_some(Kind::Inferred),
        }
    }
}

/// What the arrays of a class hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Numbers(DType),
    /// `RObject`.
    Objects,
    /// `NArray` and `NMath`, which go by their arguments.
    Inferred,
}

/// A class of arrays, a subclass of one, or a `Math` module.
#[derive(Clone, Copy)]
pub struct Class {
    pub namespace: &'static Namespace,
    pub kind: Kind,
    pub value: Value,
}

impl Class {
    pub fn of(value: Value) -> Option<Self> {
        let mut ancestor = value;
        loop {
            for namespace in [&NUMO, &CUMO] {
                if let Some(kind) = namespace.kind_of(ancestor) {
                    return Some(Self { namespace, kind, value });
                }
            }
            ancestor = RClass::from_value(ancestor)?.superclass().ok()?.as_value();
        }
    }

    /// Runs a singleton method.
    #[inline]
    pub fn receive(call: Call, method: fn(Self, Call) -> Result<Value>) -> Result<Value> {
        let Some(class) = Self::of(call.receiver) else {
            raise!(exception_type_error, "{} is not a class of arrays", call.receiver.inspect());
        };
        class.namespace.enter(class, call, method)
    }

    /// The type of its cells.
    pub fn dtype(self) -> Result<DType> {
        match self.kind {
            Kind::Numbers(dtype) => Ok(dtype),
            _ => raise!(exception_type_error, "{} has no numeric type", self.value),
        }
    }
}
