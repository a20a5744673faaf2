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

/// A stable radix sort of unsigned integers. Its one entry gives the sorted keys and their former positions.
pub fn sort(key: ScalarType) -> Program {
    let text = include_str!("sort.ir").replace("KEY", key.name()).replace("DIGITS", &(key.bits() / 8).to_string());
    raido_ir::parse(&text).expect("the sort is valid for every unsigned type")
}
