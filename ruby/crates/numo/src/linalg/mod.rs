//! The routines beneath `Numo::Linalg` and `Cumo::Linalg`, in `Raido::Native::Linalg`.
//!
//! Each takes stacks of matrices and then its options, and gives an Array of results. Keywords, casts and vectors
//! are dealt with in Ruby.

mod stack;

use magnus::value::ReprValue;
use magnus::{Module, Object, Ruby, Value};
use raido_linalg::{self as linalg, Cells, Cutoff, Lu, Matrix, Norm, Size, Transposition, Triangle};
use raido_ruby_base::{Call, Result, methods, number, refuse, with_symbol_name};

use crate::namespace::NUMO_FACE;
use stack::{Kind, Part, Parts, map};

const TRIANGLES: [(&str, Triangle); 2] = [("U", Triangle::Upper), ("L", Triangle::Lower)];
const SIZES: [(&str, Size); 2] = [("full", Size::Full), ("thin", Size::Thin)];
const TRANSPOSITIONS: [(&str, Transposition); 3] =
    [("N", Transposition::None), ("T", Transposition::Transpose), ("C", Transposition::Adjoint)];
const NORMS: [(&str, Norm); 8] = [
    ("fro", Norm::Frobenius),
    ("nuc", Norm::Nuclear),
    ("1", Norm::LargestColumn),
    ("-1", Norm::SmallestColumn),
    ("inf", Norm::LargestRow),
    ("-inf", Norm::SmallestRow),
    ("2", Norm::LargestSingular),
    ("-2", Norm::SmallestSingular),
];

/// Both namespaces share the module, which the first of them defines.
pub fn define(ruby: &Ruby) -> Result<(), magnus::Error> {
    let native = ruby.define_module("Raido")?.define_module("Native")?;
    if native.funcall("const_defined?", ("Linalg", false))? {
        return Ok(());
    }
    methods!(NUMO_FACE, native.define_module("Linalg")?.singleton_class()?, {
        "solve" => |call| map(&call.exactly::<2>()?, &|it| one(linalg::solve(&it[0], &it[1]))),
        "inv" => |call| map(&call.exactly::<1>()?, &|it| one(linalg::inv(&it[0]))),
        "det" => |call| map(&call.exactly::<1>()?, &|it| one(linalg::det(&it[0]))),
        "expm" => |call| map(&call.exactly::<1>()?, &|it| one(linalg::expm(&it[0]))),
        "svdvals" => |call| map(&call.exactly::<1>()?, &|it| one(linalg::singular_values(&it[0]))),
        "symmetric" => |call| unary(call, &TRIANGLES, |a, side| one(a.symmetric(side))),
        "hermitian" => |call| unary(call, &TRIANGLES, |a, side| one(a.hermitian(side))),
        "cholesky" => |call| unary(call, &TRIANGLES, |a, side| one(linalg::cholesky(a, side))),
        "cho_inv" => |call| unary(call, &TRIANGLES, |a, side| one(linalg::cholesky_inverse(a, side))),
        "qr" => |call| unary(call, &SIZES, |a, size| Ok(linalg::qr(a, size)?.map(Part::from).into())),
        "svd" => |call| unary(call, &SIZES, svd),
        "norm" => |call| unary(call, &NORMS, |a, norm| one(linalg::norm(a, norm))),
        "cond" => |call| unary(call, &NORMS, |a, norm| one(linalg::cond(a, norm))),
        "pinv" => |call| truncated(call, |it, cutoff| one(linalg::pinv(&it[0], cutoff))),
        "orth" => |call| truncated(call, |it, cutoff| one(linalg::orth(&it[0], cutoff))),
        "null_space" => |call| truncated(call, |it, cutoff| one(linalg::null_space(&it[0], cutoff))),
        "matrix_rank" => |call| truncated(call, |it, cutoff| one(linalg::matrix_rank(&it[0], cutoff).map(Part::index))),
        "lstsq" => |call| truncated(call, lstsq),
        "slogdet" => slogdet,
        "qr_raw" => qr_raw,
        "lu" => lu,
        "lu_fact" => lu_fact,
        "lu_inv" => |call| map(&call.exactly::<2>()?, &|it| one(given_lu(it)?.inverse())),
        "lu_solve" => lu_solve,
        "cho_solve" => cho_solve,
        "eig" => eig,
        "eigh" => eigh,
        "column_norms" => column_norms,
    });
    Ok(())
}

fn one(result: linalg::Result<impl Into<Part>>) -> Parts {
    Ok(vec![result?.into()])
}

/// What a Symbol stands for.
fn choose<T: Copy>(value: Value, table: &[(&str, T)]) -> Result<T> {
    match with_symbol_name(value, |name| table.iter().find(|(known, _)| *known == name)).flatten() {
        Some(&(_, choice)) => Ok(choice),
        None => {
            let names: Vec<&str> = table.iter().map(|&(name, _)| name).collect();
            refuse!(Value, "invalid option {value}: it is not one of {}", names.join(", "))
        }
    }
}

/// A routine of one matrix and one option.
fn unary<T: Copy + Sync>(call: Call, table: &[(&str, T)], routine: fn(&Matrix, T) -> Parts) -> Result<Value> {
    let [a, option] = call.exactly()?;
    let option = choose(option, table)?;
    map(&[a], &|it| routine(&it[0], option))
}

/// A routine whose matrices are followed by a kind of cutoff and its number.
fn truncated(call: Call, routine: fn(&[Matrix], Cutoff) -> Parts) -> Result<Value> {
    let Some((operands, &[kind, number])) = call.args.split_last_chunk() else { refuse!(Value, "a cutoff is missing") };
    let number = number::float(number)?;
    let kinds = [
        ("absolute", Cutoff::Absolute(number)),
        ("relative", Cutoff::Relative(number)),
        ("rounding", Cutoff::Rounding(number)),
    ];
    let cutoff = choose(kind, &kinds)?;
    map(operands, &|it| routine(it, cutoff))
}

fn svd(a: &Matrix, size: Size) -> Parts {
    let linalg::Svd { values, u, v_adjoint } = linalg::svd(a, size)?;
    Ok(vec![values.into(), u.into(), v_adjoint.into()])
}

fn lstsq(operands: &[Matrix], cutoff: Cutoff) -> Parts {
    let fit = linalg::lstsq(&operands[0], &operands[1], cutoff)?;
    Ok(vec![fit.solution.into(), fit.residuals.into(), Part::index(fit.rank), fit.singular_values.into()])
}

fn slogdet(call: Call) -> Result<Value> {
    map(&call.exactly::<1>()?, &|it| linalg::slogdet(&it[0]).map(|(sign, size)| vec![sign.into(), size.into()]))
}

fn qr_raw(call: Call) -> Result<Value> {
    map(&call.exactly::<1>()?, &|it| {
        let [packed, factors] = linalg::qr_reflectors(&it[0])?;
        Ok(vec![packed.into(), Part::vector(Kind::Same, factors.cells())])
    })
}

fn lu(call: Call) -> Result<Value> {
    let [a, permutes] = call.exactly()?;
    let permutes = permutes.to_bool();
    map(&[a], &|it| {
        let lu = Lu::new(&it[0])?;
        let permutation = if permutes { None } else { Some(lu.permutation()?) };
        Ok(permutation.into_iter().chain([lu.lower(permutes)?, lu.upper()?]).map(Part::from).collect())
    })
}

/// LAPACK counts rows from one.
fn lu_fact(call: Call) -> Result<Value> {
    map(&call.exactly::<1>()?, &|it| {
        let Lu { factors, pivots } = Lu::new(&it[0])?;
        let pivots = Cells::Real(pivots.iter().map(|&row| (row + 1) as f64).collect());
        Ok(vec![factors.into(), Part::vector(Kind::Index, pivots)])
    })
}

/// What `lu_fact` has given, with the pivots as a column.
fn given_lu(operands: &[Matrix]) -> linalg::Result<Lu> {
    let Cells::Real(rows) = operands[1].cells() else { return Err(linalg::Error::Pivots) };
    let pivots = rows.iter().map(|&row| (row as usize).checked_sub(1)).collect::<Option<_>>();
    Ok(Lu { factors: operands[0].clone(), pivots: pivots.ok_or(linalg::Error::Pivots)? })
}

fn lu_solve(call: Call) -> Result<Value> {
    let [factors, pivots, b, transposition] = call.exactly()?;
    let transposition = choose(transposition, &TRANSPOSITIONS)?;
    map(&[factors, pivots, b], &|it| one(given_lu(it)?.solve(&it[2], transposition)))
}

fn cho_solve(call: Call) -> Result<Value> {
    let [factor, b, side] = call.exactly()?;
    let side = choose(side, &TRIANGLES)?;
    map(&[factor, b], &|it| one(linalg::cholesky_solve(&it[0], side, &it[1])))
}

/// The values, and those of the left and the right vectors that are wanted.
fn eig(call: Call) -> Result<Value> {
    let [a, left, right] = call.exactly()?;
    let (left, right) = (left.to_bool(), right.to_bool());
    map(&[a], &|it| {
        let linalg::Eigen { values, left, right } = linalg::eig(&it[0], left, right)?;
        let vectors = left.into_iter().chain(right).map(|vectors| Part::from(vectors).of_kind(Kind::Complex));
        Ok([Part::vector(Kind::Complex, Cells::Complex(values))].into_iter().chain(vectors).collect())
    })
}

/// One or two matrices, the triangle, and whether vectors are wanted.
fn eigh(call: Call) -> Result<Value> {
    let Some((operands, &[side, vectors])) = call.args.split_last_chunk() else {
        refuse!(Value, "options are missing")
    };
    let (side, vectors) = (choose(side, &TRIANGLES)?, vectors.to_bool());
    map(operands, &|it| {
        let (values, vectors) = linalg::eigh(&it[0], it.get(1), side, vectors)?;
        Ok([values.into()].into_iter().chain(vectors.map(Part::from)).collect())
    })
}

fn column_norms(call: Call) -> Result<Value> {
    let [a, power] = call.exactly()?;
    let power = number::float(power)?;
    map(&[a], &|it| one(Ok(linalg::column_norms(&it[0], power))))
}
