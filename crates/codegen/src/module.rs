//! Collects the C functions that a program needs, and shares them out among translation units.

use raido_ir::{ConstantId, FunctionId, Math, Program, ScalarType, Var, maths};
use rustc_hash::FxHashSet;

use crate::c::{float_suffix, join, string_literal};
use crate::emit::function;
use crate::{Generated, LoopReport, Options};

/// The text, in bytes, that repays starting another C compiler.
const UNIT_SIZE: usize = 12_000;

/// Scalar loops gain from gcc's own optimiser, which a small program can afford. The pragma
/// resets the other options in some versions, so those that results depend on are repeated.
const FULL_OPTIMISATION: &str = "#if !defined(__clang__)\n\
    #pragma GCC optimize(\"O2,no-tree-vectorize,wrapv,no-strict-aliasing,fp-contract=off,no-math-errno\")\n\
    #endif\n";

/// Something that is named first and defined later.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Symbol {
    Function(FunctionId),
    Maths(Math, ScalarType),
    Libm(Math, ScalarType),
    Constant(ConstantId),
}

/// A loop, by its function and a variable that it binds.
type LoopKey = (String, Option<Var>);

pub struct Module<'a> {
    pub program: &'a Program,
    pub options: Options,
    pub uses_vectors: bool,
    pub marks_loops: bool,
    named: FxHashSet<Symbol>,
    undefined: Vec<Symbol>,
    declarations: String,
    pub definitions: Vec<String>,
    reported: FxHashSet<LoopKey>,
    loops: Vec<LoopReport>,
}

impl<'a> Module<'a> {
    pub fn new(program: &'a Program, options: Options) -> Self {
        Self {
            program,
            options,
            uses_vectors: false,
            marks_loops: false,
            named: FxHashSet::default(),
            undefined: Vec::new(),
            declarations: String::new(),
            definitions: Vec::new(),
            reported: FxHashSet::default(),
            loops: Vec::new(),
        }
    }

    pub fn generate(mut self) -> Generated {
        for (at, entry) in self.program.entries.iter().enumerate() {
            let body = function::entry_body(&mut self, entry.function);
            let signature =
                format!("int rd_entry_{at}(rd_worker *worker, const rd_value *arguments, rd_value *results)");
            self.definitions.push(format!("{signature} {{\n{body}}}\n"));
        }
        while let Some(symbol) = self.undefined.pop() {
            let (name, program) = (self.name(symbol), self.program);
            match symbol {
                Symbol::Function(id) => function::define(&mut self, name, &program[id]),
                Symbol::Maths(function, ty) => function::define_maths(&mut self, name, maths::definition(function, ty)),
                Symbol::Libm(Math::LogGamma, _) => {}
                Symbol::Libm(Math::Ldexp, ty) => self.declare(format!("{ty} {name}({ty}, int);")),
                Symbol::Libm(function, ty) => {
                    self.declare(format!("{ty} {name}({});", join(vec![ty; function.arity()], ", ")));
                }
                Symbol::Constant(id) => {
                    let array = format!("const char {name}[{}]", program[id].bytes().len() + 1);
                    self.declare(format!("RD_DECLARED_DATA {array};"));
                    let bytes = string_literal(program[id].bytes());
                    self.definitions.push(format!("RD_DEFINED_DATA {array} __attribute__((aligned(64))) = {bytes};\n"));
                }
            }
        }
        Generated { units: self.units(), loops: self.loops }
    }

    /// Gives each definition, largest first, to the unit that has least so far.
    fn units(&mut self) -> Vec<String> {
        let size: usize = self.definitions.iter().map(String::len).sum();
        let mut units = vec![String::new(); (size / UNIT_SIZE).clamp(1, self.options.units.max(1))];
        if units.len() > 1 {
            self.definitions.sort_by_key(|definition| std::cmp::Reverse(definition.len()));
        }
        for definition in &self.definitions {
            if let Some(smallest) = units.iter_mut().min_by_key(|unit| unit.len()) {
                *smallest += "\n";
                *smallest += definition;
            }
        }
        let is_scalar_work = !self.uses_vectors && !self.loops.is_empty() && size <= UNIT_SIZE;
        let wrap = |unit: &String| {
            let unit = self.options.target.wrap(&format!("\n{}{unit}", self.declarations), self.uses_vectors);
            if is_scalar_work { format!("{FULL_OPTIMISATION}{unit}") } else { unit }
        };
        units.iter().filter(|unit| !unit.is_empty() || size == 0).map(wrap).collect()
    }

    fn name(&self, symbol: Symbol) -> String {
        match symbol {
            Symbol::Function(id) => {
                let hint: String = self.program[id].name.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
                format!("rd_function_{}_{hint}", id.0)
            }
            Symbol::Maths(function, ty) => format!("rd_{}_{ty}", function.name()),
            Symbol::Libm(Math::LogGamma, ty) => format!("rd_lgamma{}", float_suffix(ty)),
            Symbol::Libm(function, ty) => format!("{}{}", function.name(), float_suffix(ty)),
            Symbol::Constant(id) => format!("rd_constant_{}", id.0),
        }
    }

    fn refer(&mut self, symbol: Symbol) -> String {
        if self.named.insert(symbol) {
            self.undefined.push(symbol);
        }
        self.name(symbol)
    }

    pub fn function(&mut self, id: FunctionId) -> String {
        self.refer(Symbol::Function(id))
    }

    pub fn scalar_maths(&mut self, function: Math, ty: ScalarType) -> String {
        self.refer(Symbol::Maths(function, ty))
    }

    pub fn libm(&mut self, function: Math, ty: ScalarType) -> String {
        self.refer(Symbol::Libm(function, ty))
    }

    pub fn constant(&mut self, id: ConstantId) -> String {
        self.refer(Symbol::Constant(id))
    }

    pub fn declare(&mut self, declaration: String) {
        self.declarations += &declaration;
        self.declarations += "\n";
    }

    pub fn define(&mut self, signature: String, body: &str) {
        self.declare(format!("RD_SHARED {signature};"));
        self.definitions.push(format!("{signature} {{\n{body}}}\n"));
    }

    /// A loop's first form is the one that is meant to run: any later one is its fallback.
    pub fn report(&mut self, key: LoopKey, report: LoopReport) {
        if self.reported.insert(key) {
            self.loops.push(report);
        }
    }
}
