//! Every scalar operation on every type gives the bits of `apply`, in scalar code and in lanes.

use raido_ir::{Builder, Entry, Math, Operand, Par, Port, Prim, Program, Scalar, ScalarType, Sink, Tensor, Type};

use crate::harness;

/// Awkward values of a type, and some random ones.
fn samples(ty: ScalarType) -> Vec<Scalar> {
    let mut random = harness::random(ty as u64);
    let mut values: Vec<Scalar> = (0..6).map(|_| Scalar::from_bits(ty, random())).collect();
    let integers = [0, 1, -1, 2, 3, -7, 10, 31, 127, -128, 1 << 15, 1 << 31, (1 << 31) - 1, -(1 << 40) - 5, 1 << 63];
    values.extend(integers.map(|value| Scalar::from_int(ty, value)));
    // Just above a tie between two bf16s, by less than an f64 can hold.
    values.push(Scalar::from_int(ty, (1 << 60) + (1 << 52) + 1));
    if ty.is_float() {
        let floats = [-0.0, 0.5, -2.5, 0.3, 1e-7, 1e-40, 65519.0, 1e30, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        values.extend(floats.map(|value| Scalar::from_float(ty, value)));
    }
    values
}

fn operations(ty: ScalarType) -> Vec<Prim> {
    let named = Prim::NAMED.iter().map(|&(prim, _)| prim);
    let casts = ScalarType::ALL.into_iter().flat_map(|to| [Prim::Convert(to), Prim::Bitcast(to)]);
    let is_native = matches!(ty, ScalarType::F32 | ScalarType::F64);
    let maths = Math::NAMED.iter().map(|&(function, _)| function);
    let maths = maths.filter(|function| is_native || matches!(function, Math::Exp | Math::NextAfter | Math::Ldexp));
    named.chain(casts).chain(maths.map(Prim::Math)).collect()
}

/// Whether a loop of nothing but such values packs them.
fn is_small(ty: ScalarType) -> bool {
    ty.bytes() < 4 && !ty.is_float()
}

/// Adds an entry point that applies each operation to two arrays, and says which gives each result.
fn add_entry(program: &mut Program, ty: ScalarType, prims: &[Prim], only_small: bool) -> Vec<Prim> {
    let mut builder = Builder::default();
    let params = [(); 2].map(|()| builder.fresh(Type::array(ty, 1)));
    let (extent, index, mut applied) = (builder.dim(params[0], 0), builder.fresh(Type::INDEX), Vec::new());
    let body = builder.block(|builder| {
        let [a, b] = params.map(|array| Operand::from(builder.index(array, &[index.into()])));
        let word = if only_small { ScalarType::I8 } else { ScalarType::I32 };
        let (less, word) = (builder.prim(Prim::Lt, &[a, b]), builder.prim(Prim::Convert(word), &[b]));
        let [seven, prime, last] = [7, 1_000_000_007, -25].map(|value| Operand::Const(Scalar::from_int(ty, value)));
        let mut results = Vec::new();
        for &prim in prims {
            let choices = match prim {
                Prim::Select => vec![vec![less, a, b]],
                Prim::Math(Math::Ldexp) => vec![vec![a, word]],
                Prim::Div | Prim::Rem => vec![vec![a, b], vec![a, seven], vec![a, prime], vec![a, last]],
                Prim::Mod | Prim::Quot | Prim::Shl | Prim::Shr => vec![vec![a, b], vec![a, seven]],
                _ => vec![[a, b, a][..prim.arity()].to_vec()],
            };
            for args in choices {
                let types: Vec<ScalarType> = args.iter().map(|&arg| builder.type_of(arg).elem).collect();
                if prim.result_type(&types).is_some_and(|result| is_small(result) || !only_small) {
                    results.push(builder.prim(prim, &args));
                    applied.push(prim);
                }
            }
        }
        // Enough plain work that vectors pay, whatever the operations cost.
        let (plain, first) = match only_small {
            true => (Prim::Not, word),
            false => (Prim::Sqrt, builder.prim(Prim::Convert(ScalarType::F32), &[word])),
        };
        let ballast = (0..40).fold(first, |x, _| builder.prim(plain, &[x]));
        applied.push(plain);
        [results, vec![ballast]].concat()
    });
    let sinks = vec![Sink::Store { row_shape: Vec::new() }; applied.len()];
    let results = builder.par(Par { index, extent, body, sinks, origins: Vec::new() });
    let function = builder.finish(ty.name(), params.to_vec(), results.into_iter().map(Operand::from).collect());
    let port = Port { name: String::new(), source_type: String::new(), values: 1, opaque: false, consumed: false };
    let (name, function) = (format!("{ty}_{}", program.entries.len()), program.add_function(function));
    program.entries.push(Entry { name, function, params: vec![port.clone(); 2], results: vec![port; applied.len()] });
    applied
}

fn agree(a: Scalar, b: Scalar) -> bool {
    a == b || [a, b].iter().all(|value| value.as_float().is_some_and(f64::is_nan))
}

#[test]
fn every_operation_gives_the_bits_of_apply() {
    let mut program = Program::default();
    let mut cases = Vec::new();
    for ty in ScalarType::ALL {
        for prims in operations(ty).chunks(34) {
            cases.push((ty, add_entry(&mut program, ty, prims, false)));
        }
        if is_small(ty) {
            cases.push((ty, add_entry(&mut program, ty, &operations(ty), true)));
        }
    }
    assert!(harness::generate(&program).loops.iter().all(|report| report.vectorised));
    let builds = harness::builds(&program);
    for (at, (ty, prims)) in cases.into_iter().enumerate() {
        let values = samples(ty);
        let (left, right): (Vec<_>, Vec<_>) = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip();
        let args = [Tensor::from_cells(ty, &left), Tensor::from_cells(ty, &right)];
        let expected = harness::evaluate(&program, &program.entries[at], &args).unwrap();
        for built in &builds {
            for ((wanted, got), prim) in expected.iter().zip(built.call(at, &args, 1).unwrap()).zip(&prims) {
                for (cell, (wanted, got)) in wanted.cells().zip(got.cells()).enumerate() {
                    let operands = (left[cell], right[cell]);
                    assert!(
                        agree(wanted, got),
                        "{}: {prim:?} of {operands:x?} is {wanted:x?}, not {got:x?}",
                        built.label
                    );
                }
            }
        }
    }
}
