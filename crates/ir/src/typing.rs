//! The typing rule of each operation: what it asks of its operands, and the types of its results.
//!
//! The verifier checks statements with these rules, and the parser infers with them.

use crate::{
    Lambda, Loop, LoopKind, Mode, Monoid, Op, Operand, Par, Piece, ScalarType, Sink, Tensor, Type, Var, Vars, Window,
    text::Commas,
};

/// A value, or the rule that is broken.
pub(crate) type Typed<T> = Result<T, String>;

/// Returns the formatted complaint unless the condition holds.
macro_rules! require {
    ($condition:expr, $($complaint:tt)*) => {
        if !$condition {
            return Err(format!($($complaint)*));
        }
    };
}
pub(crate) use require;

pub(crate) struct Signature {
    pub params: Vec<Type>,
    /// Unknown while the parser has yet to read a function that does not declare them.
    pub results: Option<Vec<Type>>,
}

pub(crate) struct Typing<'a> {
    pub vars: &'a Vars,
    pub signatures: &'a [Signature],
    pub constants: &'a [Tensor],
}

impl Typing<'_> {
    /// The types of an operation's results. `declared` settles those of `Blank`, `Scratch` and `CallC`.
    ///
    /// The statements within it, and all that depends on where it stands, are left to the caller.
    pub fn results(&self, op: &Op, declared: &[Type]) -> Typed<Vec<Type>> {
        Ok(match op {
            Op::Prim(prim, args) => {
                let types = self.types(args);
                let elems: Vec<ScalarType> = types.iter().map(|ty| ty.elem).collect();
                let result = prim.result_type(&elems).filter(|_| !types.iter().any(|ty| ty.is_array()));
                vec![Type::scalar(result.ok_or_else(|| format!("`{prim}` does not take ({})", Commas(&types)))?)]
            }
            Op::Dim(array, axis) => {
                require!(*axis < self.vars[*array].rank, "{} has no axis {axis}", self.vars[*array]);
                vec![Type::INDEX]
            }
            Op::Index(array, indices) => vec![self.cell(*array, indices)?],
            Op::View(array, window) => {
                require!(!window.axes.is_empty(), "a view needs an axis");
                vec![self.window(*array, window)?]
            }
            Op::Flatten(array) => {
                require!(self.vars[*array].rank >= 2, "{} has no two axes to join", self.vars[*array]);
                vec![self.vars[*array].peeled(1)]
            }
            Op::Update { array, window, value } => {
                self.expect("the new value", &[*value], &[self.window(*array, window)?])?;
                vec![self.vars[*array]]
            }
            Op::Stack(rows) => {
                let row = self.vars.type_of(*rows.first().ok_or("a stack needs a row")?);
                self.expect("the rows", rows, &vec![row; rows.len()])?;
                vec![row.stacked()]
            }
            Op::Constant(id) => vec![self.constants.get(id.index()).ok_or("there is no such constant")?.ty()],
            Op::Blank(shape) => {
                self.indices("the shape", shape)?;
                require!(declared.len() == 1 && !shape.is_empty(), "`blank` gives one array, of a declared type");
                vec![Type::array(declared[0].elem, shape.len())]
            }
            Op::Load(array, index) => vec![self.cell(*array, &[*index])?],
            Op::Store { array, index, value } => {
                self.expect("the stored value", &[*value], &[self.cell(*array, &[*index])?])?;
                Vec::new()
            }
            Op::Scratch(length) => {
                self.indices("the length", &[*length])?;
                require!(declared.len() == 1, "`scratch` gives one array, of a declared type");
                vec![Type::array(declared[0].elem, 1)]
            }
            Op::Check(check) => {
                self.expect("the condition", &[check.condition], &[Type::BOOL])?;
                for piece in &check.message {
                    if let Piece::Value(value) = piece {
                        self.indices("a value in the message", &[*value])?;
                    }
                }
                Vec::new()
            }
            Op::If { condition, then, otherwise } => {
                self.expect("the condition", &[*condition], &[Type::BOOL])?;
                let types = self.types(&then.results);
                self.expect("the second branch", &otherwise.results, &types)?;
                types
            }
            Op::Loop(repeat) => self.repeat(repeat)?,
            Op::Par(par) => self.par(par)?,
            Op::Scan { monoid, values } => {
                let types = self.monoid(monoid)?;
                self.expect("the scanned values", values, &types)?;
                types
            }
            Op::Emit { indices, .. } => {
                self.indices("the indices", indices)?;
                Vec::new()
            }
            Op::Call(function, args) => {
                let signature = self.signatures.get(function.index()).ok_or("there is no such function")?;
                self.expect("the arguments", args, &signature.params)?;
                signature.results.clone().ok_or("a function that is called before its end must declare its results")?
            }
            Op::CallC { address, .. } => {
                self.expect("the address", &[*address], &[Type::scalar(ScalarType::U64)])?;
                let is_complex = matches!(declared, [re, im] if re == im && !re.is_array() && re.elem.is_float());
                let is_plain = matches!(declared, [] | [Type { rank: 0, .. }]);
                require!(is_plain || is_complex, "a C function gives one scalar at most, or a complex number");
                declared.to_vec()
            }
            Op::Opaque(value) => self.types(&[*value]),
            Op::Tunable { default, .. } => {
                self.indices("the default", &[*default])?;
                vec![Type::INDEX]
            }
            Op::Derivative(derivative) => {
                let point = self.types(&derivative.point);
                let values = self.lambda(&derivative.function, &point)?;
                let (seeds, derived) = match derivative.mode {
                    Mode::Forward => (&point, &values),
                    Mode::Reverse => (&values, &point),
                };
                self.expect("the seeds", &derivative.seeds, seeds)?;
                [&values[..], derived].concat()
            }
            Op::CustomAdjoint { primal, adjoint, tape, args } => {
                let types = self.lambda(primal, &self.types(args))?;
                self.lambda(adjoint, &types)?;
                self.expect("the adjoints", &adjoint.body.results, &self.types(args))?;
                types.get(*tape..).ok_or("the tape is longer than the primal's results")?.to_vec()
            }
        })
    }

    pub fn types<T: Copy + Into<Operand>>(&self, operands: &[T]) -> Vec<Type> {
        operands.iter().map(|&operand| self.vars.type_of(operand)).collect()
    }

    pub fn expect<T: Copy + Into<Operand>>(&self, what: &str, operands: &[T], expected: &[Type]) -> Typed<()> {
        let found = self.types(operands);
        require!(found == expected, "expected ({}) for {what}, found ({})", Commas(expected), Commas(&found));
        Ok(())
    }

    fn indices(&self, what: &str, operands: &[Operand]) -> Typed<()> {
        self.expect(what, operands, &vec![Type::INDEX; operands.len()])
    }

    fn cell(&self, array: Var, indices: &[Operand]) -> Typed<Type> {
        let ty = self.vars[array];
        require!(ty.is_array(), "expected an array, found {ty}");
        self.expect("the indices", indices, &vec![Type::INDEX; ty.rank])?;
        Ok(Type::scalar(ty.elem))
    }

    fn window(&self, array: Var, window: &Window) -> Typed<Type> {
        let cell = self.cell(array, &window.start)?;
        for axis in &window.axes {
            require!(axis.source < window.start.len(), "{} has no axis {}", self.vars[array], axis.source);
            self.indices("an extent and its step", &[axis.extent, axis.step])?;
        }
        Ok(Type::array(cell.elem, window.axes.len()))
    }

    fn lambda(&self, lambda: &Lambda, args: &[Type]) -> Typed<Vec<Type>> {
        self.expect("the parameters", &lambda.params, args)?;
        Ok(self.types(&lambda.body.results))
    }

    fn monoid(&self, monoid: &Monoid) -> Typed<Vec<Type>> {
        let types = self.types(&monoid.neutral);
        self.lambda(&monoid.op, &types.repeat(2))?;
        self.expect("the operator's results", &monoid.op.body.results, &types)?;
        Ok(types)
    }

    fn repeat(&self, repeat: &Loop) -> Typed<Vec<Type>> {
        let types = self.types(&repeat.params);
        self.expect("the initial values", &repeat.initial, &types)?;
        self.expect("the next values", &repeat.body.results, &types)?;
        match repeat.kind {
            LoopKind::For { index, bound } => {
                let ty = self.vars[index];
                require!(ty.elem.is_integer() && !ty.is_array(), "a loop cannot count in {ty}");
                self.expect("the bound", &[bound], &[ty])?;
            }
            LoopKind::While => require!(types.first() == Some(&Type::BOOL), "the first parameter must be a bool"),
        }
        Ok(types)
    }

    fn par(&self, par: &Par) -> Typed<Vec<Type>> {
        self.indices("the index and the extent", &[par.index.into(), par.extent])?;
        let results = &par.body.results;
        let wanted: usize = par.sinks.iter().map(Sink::inputs).sum();
        require!(results.len() == wanted, "the sinks take {wanted} results, the body gives {}", results.len());
        let mut types = Vec::new();
        for (sink, taken) in par.sink_inputs() {
            types.extend(self.sink(sink, taken)?);
        }
        Ok(types)
    }

    fn sink(&self, sink: &Sink, taken: &[Operand]) -> Typed<Vec<Type>> {
        match sink {
            Sink::Store { row_shape } => {
                let row = self.vars.type_of(taken[0]);
                self.expect("the shape of a stored row", row_shape, &vec![Type::INDEX; row.rank])?;
                Ok(vec![row.stacked()])
            }
            Sink::Reduce(monoid) => {
                let types = self.monoid(monoid)?;
                self.expect("the reduced values", taken, &types)?;
                Ok(types)
            }
            Sink::Accumulate { handle, targets, combine } => {
                let types = self.types(targets);
                require!(!types.is_empty() && types.iter().all(|ty| ty.is_array()), "targets are one or more arrays");
                self.expect("the handle", &[*handle], &types[..1])?;
                if let Some(monoid) = combine {
                    let places = self.monoid(monoid)?;
                    let depth = places.first().map_or(0, |place| types[0].rank.saturating_sub(place.rank));
                    self.expect("the neutral elements", &monoid.neutral, &self.rows(targets, depth)?)?;
                }
                Ok(types)
            }
        }
    }

    /// The types of what lies under `depth` indices in each target.
    pub fn rows(&self, targets: &[Var], depth: usize) -> Typed<Vec<Type>> {
        let types = self.types(targets);
        require!(types.iter().all(|ty| ty.rank >= depth), "{depth} indices are too many for ({})", Commas(&types));
        Ok(types.iter().map(|ty| ty.peeled(depth)).collect())
    }
}
