//! One generated program with its inputs, and its text.

use fastrand::Rng;
use raido::ir::ScalarType;

use crate::expr::{ENTRY_NAME, Expr, words};
use crate::trial::{Input, Kind, Role, Trial};
use crate::types::{Sizes, Ty, Work};

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub ty: Ty,
    /// Decides its cells.
    pub seed: u64,
}

impl Param {
    pub fn is_real(&self) -> bool {
        self.ty.contains(&|ty| *ty == Ty::Scalar(ScalarType::F64))
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    pub kind: Kind,
    params: Vec<Param>,
    pub body: Expr,
    /// The sizes of each run.
    pub runs: Vec<Sizes>,
}

/// Around the vector widths and the chunk sizes.
const SMALL_SIZES: &[usize] = &[0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 100];
/// Large enough to be threaded.
const LARGE_SIZES: &[usize] = &[129, 257, 1000, 1025, 4097, 8192, 20_011, 70_001];

/// How many expressions a run may evaluate, roughly.
const SMALL_WORK: f64 = 20_000.0;
const LARGE_WORK: f64 = 600_000.0;

impl Case {
    /// Chooses the runs, so that `work` stays affordable.
    pub(crate) fn new(seed: u64, kind: Kind, params: Vec<Param>, body: Expr, work: &[Work], rng: &mut Rng) -> Self {
        let cost = |sizes: &Sizes| work.iter().map(|work| work.at(*sizes)).sum::<f64>();
        let is_large = kind == Kind::Rounded || kind == Kind::Exact && rng.u8(..4) == 0;
        let mut draw = |choices: &[usize]| [(); 3].map(|()| choices[rng.usize(..choices.len())]);
        let small: Vec<Sizes> = (0..100).map(|_| draw(SMALL_SIZES)).filter(|sizes| cost(sizes) < SMALL_WORK).collect();
        let mut runs: Vec<Sizes> = small.into_iter().take(if kind == Kind::Gradient { 1 } else { 3 }).collect();
        runs.push([3, 2, 4]);
        if is_large {
            let all = [SMALL_SIZES, LARGE_SIZES].concat();
            let affordable = (0..40).map(|_| draw(&all)).filter(|sizes| cost(sizes) < LARGE_WORK);
            runs.extend(affordable.max_by(|a, b| cost(a).total_cmp(&cost(b))));
        }
        Self { seed, kind, params, body, runs }
    }

    pub(crate) fn with_body(&self, body: Expr) -> Self {
        Self { body, params: self.params.clone(), runs: self.runs.clone(), ..*self }
    }

    /// The parameters that the body names.
    pub(crate) fn inputs(&self) -> Vec<Param> {
        let text = self.body.marked_text();
        self.params.iter().filter(|param| words(&text).any(|word| word == param.name)).cloned().collect()
    }

    /// What follows the sizes in a call.
    fn all_params(&self) -> Vec<(Param, Role)> {
        let is_gradient = self.kind == Kind::Gradient;
        let role = |param: &Param| if is_gradient && param.is_real() { Role::Point } else { Role::Data };
        let mut params: Vec<_> = self.inputs().into_iter().map(|param| (param.clone(), role(&param))).collect();
        if is_gradient {
            for Param { name, ty, seed } in self.inputs().into_iter().filter(Param::is_real) {
                params.push((Param { name: format!("d{name}"), ty, seed: !seed }, Role::Tangent));
            }
            params.push((Param { name: "adjoint".into(), ty: self.body.ty.clone(), seed: self.seed }, Role::Adjoint));
        }
        params
    }

    /// Whether it could be an entry point, with results that are fully specified.
    pub(crate) fn is_well_formed(&self) -> bool {
        let ty = &self.body.ty;
        let fits = match self.kind {
            Kind::Gradient => ty.as_tensor([0; 3]).is_some_and(|(elem, _)| elem == ScalarType::F64),
            _ => !ty.contains(&|ty| matches!(ty, Ty::Sum(_))),
        };
        fits && self.body.is_closed()
    }

    fn source(&self) -> String {
        let mut text = String::new();
        let mut body = self.body.render(&mut text);
        if self.kind == Kind::Gradient {
            let reals: Vec<Param> = self.inputs().into_iter().filter(Param::is_real).collect();
            let list = |show: fn(&Param) -> String| reals.iter().map(show).collect::<Vec<_>>().join(", ");
            let (point, tangents) = (list(|param| param.name.clone()), list(|param| format!("d{}", param.name)));
            body = format!(
                "let f ({}) = {body}\n  in (f ({point}), jvp f ({point}) ({tangents}), vjp f ({point}) adjoint)",
                list(|param| format!("{}: {}", param.name, param.ty))
            );
        }
        let params: String =
            self.all_params().iter().map(|(param, _)| format!(" ({}: {})", param.name, param.ty)).collect();
        text += &format!("entry {ENTRY_NAME} (n: i64) (m: i64) (k: i64){params} =\n  {body}\n");
        text.replace('$', "")
    }

    /// The case in the form that the judge takes.
    pub fn trial(&self) -> Trial {
        let input = |sizes, (param, role): (Param, Role)| {
            let (elem, shape) = param.ty.as_tensor(sizes).expect("a parameter is a tensor");
            Input { elem: elem.name().into(), shape, seed: param.seed, role }
        };
        let run = |&sizes: &Sizes| (sizes, self.all_params().into_iter().map(|param| input(sizes, param)).collect());
        Trial { kind: self.kind, source: self.source(), runs: self.runs.iter().map(run).collect() }
    }
}
