//! Programs that an executor needs and the IR has no operation for. They are lowered as any other.

use raido_ir::{Axis, Builder, Operand, Origin, Program, ScalarType, Type, Window};

use crate::host::entry;

/// A program whose one entry gives a dense copy of an array of type `ty`.
///
/// `fastest` is the axis along which the cells lie closest. Unless it is the last, the copy goes through tiles.
pub fn dense_copy(ty: Type, fastest: usize) -> Program {
    let mut program = Program::default();
    let origin = program.add_origin(Origin { file: "copy".into(), construct: "loop".into(), ..Origin::default() });
    let mut code = Builder::default();
    let array = code.fresh(ty);
    let shape = code.shape(array);
    let mut order: Vec<usize> = (0..ty.rank).collect();
    order.swap(fastest, ty.rank - 1);
    let axes = order.iter().map(|&axis| Axis::along(axis, shape[axis])).collect();
    let source = code.view(array, Window { start: vec![Operand::index(0); ty.rank], axes });
    let copy = code.tabulate(&shape, &[origin], |code, index| {
        code.index(source, &order.iter().map(|&axis| index[axis]).collect::<Vec<_>>()).into()
    });
    let function = program.add_function(code.finish("copy", vec![array], vec![copy]));
    program.entries.push(entry("copy", function, 1, 1));
    program
}

/// What a sort gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sorted {
    Keys,
    /// Where the sorted keys came from, as positions in row-major order.
    Places,
}

/// A stable radix sort of a vector of unsigned integers. The optimiser drops the work for what is not `wanted`.
pub fn sort(key: ScalarType, wanted: Sorted) -> Program {
    sorting(include_str!("sort.ir"), key, wanted)
}

/// The same for each row of a matrix, with a vector as the result. Its work grows with the square of a row's length.
pub fn sort_rows(key: ScalarType, wanted: Sorted) -> Program {
    sorting(include_str!("rank.ir"), key, wanted)
}

fn sorting(text: &str, key: ScalarType, wanted: Sorted) -> Program {
    let text = text.replace("KEY", key.name()).replace("DIGITS", &(key.bits() / 8).to_string());
    let text = text.replace("RESULTS", if wanted == Sorted::Keys { "sorted" } else { "order" });
    raido_ir::parse(&text).expect("the sorts are valid for every unsigned type")
}
