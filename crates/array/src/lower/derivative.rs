//! Derivatives: the stages between an `Open` step and its end become a function of the IR.

use raido_ir::{Derivative, Lambda, Mode, Op, Operand, Prim, Scalar, Type, Var};

use super::{Code, Emit, Lowering, Output, unsigned_like};

#[derive(Default)]
pub(super) struct Functions {
    open: Vec<Function>,
    /// The primal functions that wait for their adjoints.
    primals: Vec<Lambda>,
}

struct Function {
    params: Vec<Var>,
    /// The arrays that the parameters have replaced, by step.
    replaced: Vec<(u32, Output)>,
}

impl Functions {
    /// How many are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }
}

/// A float whose first derivative is taken to be that of `stand_in`, which is then never computed.
pub(super) fn with_derivative_of(code: &mut Code, value: Operand, stand_in: Operand) -> Operand {
    let ty = code.type_of(value);
    // A primal without arguments passes no derivative back to the integers that it reads, as it would to floats.
    let bits = code.prim(Prim::Bitcast(unsigned_like(ty.elem)), &[value]);
    let (primal, adjoint) =
        (code.lambda(&[], |_, _| vec![bits]), code.lambda(&[code.type_of(bits)], |_, _| Vec::new()));
    let frozen = code.push_one(Op::CustomAdjoint { primal, adjoint, tape: 0, args: Vec::new() }, code.type_of(bits));
    let primal = code.lambda(&[ty], |code, _| vec![code.prim(Prim::Bitcast(ty.elem), &[frozen.into()])]);
    let adjoint = code.lambda(&[ty], |_, seed| vec![seed[0].into()]);
    code.push_one(Op::CustomAdjoint { primal, adjoint, tape: 0, args: vec![stand_in] }, ty).into()
}

impl Lowering<'_> {
    fn array(&self, step: u32) -> Output {
        self.arrays[&step][0]
    }

    fn cells(&self, steps: &[u32]) -> Vec<Operand> {
        steps.iter().map(|&step| self.array(step).cells.into()).collect()
    }

    pub(super) fn open_function(&mut self, code: &mut Code, variables: &[u32]) {
        let replaced: Vec<_> = variables.iter().map(|&step| (step, self.array(step))).collect();
        let params: Vec<Var> = replaced.iter().map(|(_, array)| code.fresh(code.vars[array.cells])).collect();
        for (&(step, array), &cells) in replaced.iter().zip(&params) {
            self.arrays.insert(step, vec![Output { cells, ..array }]);
        }
        self.functions.open.push(Function { params, replaced });
        code.open();
    }

    fn close_function(&mut self, code: &mut Code, results: Vec<Operand>) -> Lambda {
        let Function { params, replaced } = self.functions.open.pop().expect("a function is open");
        self.arrays.extend(replaced.into_iter().map(|(step, array)| (step, vec![array])));
        Lambda { params, body: code.close(results) }
    }

    pub(super) fn gradient(&mut self, code: &mut Code, id: u32, operands: &[u32]) {
        let (&value, variables) = operands.split_last().expect("a gradient has a value");
        let total = self.array(value);
        let result = code.index(total.cells, &[Operand::index(0)]);
        let function = self.close_function(code, vec![result.into()]);
        let types: Vec<Type> = [result].iter().chain(&function.params).map(|&var| code.vars[var]).collect();
        let seeds = vec![Operand::Const(Scalar::from_int(total.dtype.part(), 1))];
        let derivative = Derivative { mode: Mode::Reverse, function, point: self.cells(variables), seeds };
        let results = code.push(Op::Derivative(derivative), &types);
        let mut outputs = vec![code.store(&[], |_, _| super::Cell::new(total.dtype, &[results[0].into()]))];
        outputs.extend(variables.iter().zip(&results[1..]).map(|(&step, &cells)| Output { cells, ..self.array(step) }));
        self.arrays.insert(id, outputs);
    }

    /// The tape is the variables and the result; after it come the result again, and its mask.
    pub(super) fn primal(&mut self, code: &mut Code, id: u32, tape: &[u32]) {
        let step = tape[tape.len() - 1];
        let (result, mut results) = (self.array(step), self.cells(tape));
        results.extend([result.cells].into_iter().chain(result.mask).map(Operand::Var));
        let primal = self.close_function(code, results);
        self.functions.primals.push(primal);
        self.arrays.insert(id, vec![result]);
        // The adjoint cannot see a mask that the primal has made.
        self.arrays.insert(step, vec![Output { mask: None, ..result }]);
    }

    pub(super) fn adjoint(&mut self, code: &mut Code, id: u32, operands: &[u32]) {
        let (result, tape) = (self.array(operands[0]), self.key.operands(operands[0]));
        let mut adjoint = self.close_function(code, self.cells(&operands[1..]));
        adjoint.params.extend(result.mask.map(|mask| code.fresh(code.vars[mask])));
        let primal = self.functions.primals.pop().expect("a primal comes before its adjoint");
        let types: Vec<Type> = [result.cells].into_iter().chain(result.mask).map(|array| code.vars[array]).collect();
        let args = self.cells(&tape[..tape.len() - 1]);
        let results = code.push(Op::CustomAdjoint { primal, adjoint, tape: tape.len(), args }, &types);
        self.arrays.insert(id, vec![Output { dtype: result.dtype, cells: results[0], mask: results.get(1).copied() }]);
    }
}
