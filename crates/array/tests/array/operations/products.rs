//! Matrix products and Einstein sums. The cells are small integers, so every grouping is exact.

use raido_array::{Over, einsum, s};

use super::*;

/// Sums products over every value of every letter. An axis of extent one stretches.
fn naive(inputs: &[&str], output: &str, operands: &[Array]) -> Expr {
    let mut letters: Vec<char> = output.chars().collect();
    for letter in inputs.concat().chars() {
        if !letters.contains(&letter) {
            letters.push(letter);
        }
    }
    let spread = |(input, operand): (&&str, &Array)| {
        operand.lazy().at(input.chars().zip(operand.shape()).map(|(letter, &extent)| {
            Expr::positions(letters.iter().map(|&other| if other == letter { extent } else { 1 }).collect::<Vec<_>>())
        }))
    };
    let terms = inputs.iter().zip(operands).map(spread).reduce(|a, b| a * b).unwrap();
    let summed: Vec<isize> = (output.len() as isize..letters.len() as isize).collect();
    terms.sum(Over::axes(&summed[..])).cast(terms.dtype().unwrap())
}

#[track_caller]
fn assert_same(found: Result<Array>, expected: Expr) {
    let found = found.unwrap();
    assert_eq!((found.dtype(), found.shape()), (expected.dtype().unwrap(), expected.shape().unwrap()));
    assert_eq!(values(found), values(expected));
}

#[test]
fn every_type_multiplies_in_broadcast_batches() {
    let mut random = Rng::with_seed(1);
    for (dtype, gaps) in DType::ALL.map(|dtype| (dtype, false)).into_iter().chain([(DType::F64, true)]) {
        let operands = [[2, 1, 3, 4], [1, 3, 4, 5]].map(|shape| sample(&mut random, dtype, &shape, gaps));
        assert_same(operands[0].matmul(&operands[1]), naive(&["abij", "abjk"], "abik", &operands));
    }
}

#[test]
fn vectors_and_empty_axes_multiply_as_in_numpy() {
    let mut random = Rng::with_seed(2);
    let cases: [(_, _, &[usize], &[usize]); 6] = [
        (["j", "j"], "", &[5], &[5]),
        (["j", "bjk"], "bk", &[5], &[2, 5, 3]),
        (["bij", "j"], "bi", &[2, 3, 5], &[5]),
        (["bij", "bjk"], "bik", &[2, 1, 5], &[2, 5, 1]),
        (["ij", "jk"], "ik", &[2, 0], &[0, 3]),
        (["ij", "jk"], "ik", &[0, 2], &[2, 3]),
    ];
    for (inputs, output, left, right) in cases {
        let operands = [sample(&mut random, DType::F32, left, false), sample(&mut random, DType::I32, right, false)];
        assert_same(operands[0].matmul(&operands[1]), naive(&inputs, output, &operands));
    }
    let square = Array::from([[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(square.matmul(square.transpose()).unwrap().to_vec::<f64>().unwrap(), [5.0, 11.0, 11.0, 25.0]);
    let [stretched, column] = [[1, 9], [9, 1]].map(|shape| sample(&mut random, DType::F64, &shape, false));
    let operands = [stretched.broadcast_to([20, 9]).unwrap(), column.broadcast_to([9, 20]).unwrap()];
    assert_same(operands[0].matmul(&operands[1]), naive(&["ij", "jk"], "ik", &operands));
    assert_refused(square.matmul(Array::from([1, 2, 3])), ErrorKind::Shape, "[2, 2] and [3]");
    assert_refused(square.matmul(2), ErrorKind::Shape, "[2, 2] and []");
}

#[test]
fn large_products_are_tiled_among_threads() {
    let mut random = Rng::with_seed(3);
    let (left, right) =
        (sample(&mut random, DType::F32, &[150, 70], false), sample(&mut random, DType::F32, &[70, 210], false));
    let right = right.slice(s![.., ..;-2]).unwrap();
    let alone = with_threads(1, || left.matmul(&right)).unwrap();
    assert_same(alone.slice(s![..;37]), naive(&["ij", "jk"], "ik", &[left.slice(s![..;37]).unwrap(), right.clone()]));
    for threads in [2, 4] {
        assert_same(with_threads(threads, || left.matmul(&right)), alone.lazy());
    }
}

#[test]
fn einstein_sums_agree_with_their_definition() {
    let mut random = Rng::with_seed(4);
    let terms = [
        "ii",
        "ij",
        "iji",
        "ij,jk",
        "bij,bjk",
        "i,j",
        "ij,ij",
        "ijk,kl,lj",
        "ab,bc,cd,da",
        "aab,bc,d",
        "a,a,a,ab,bc,c,cd,d,de,e",
    ];
    for (terms, round) in terms.into_iter().flat_map(|terms| [(terms, 0), (terms, 1), (terms, 2)]) {
        let inputs: Vec<&str> = terms.split(',').collect();
        let mut output: Vec<char> = ('a'..='l').filter(|&letter| terms.contains(letter) && random.bool()).collect();
        random.shuffle(&mut output);
        let output: String = output.into_iter().collect();
        let operand = |input: &&str| {
            let stretched = if round == 2 { random.char('a'..='l') } else { ' ' };
            let shape: Vec<usize> =
                input.chars().map(|letter| if letter == stretched { 1 } else { 2 + letter as usize % 3 }).collect();
            sample(&mut random, [DType::F64, DType::I32, DType::F64][round], &shape, false)
        };
        let operands: Vec<Array> = inputs.iter().map(operand).collect();
        assert_same(einsum(&format!("{terms}->{output}"), &operands), naive(&inputs, &output, &operands));
    }
}

#[test]
fn subscripts_may_leave_out_axes_and_the_result() {
    let mut random = Rng::with_seed(5);
    let operands = [&[2, 3, 4, 5][..], &[3, 5, 2]].map(|shape| sample(&mut random, DType::F64, shape, false));
    assert_same(einsum("...ij, ...jA", &operands), naive(&["abij", "bjk"], "abki", &operands));
    assert_same(einsum("...ij,...jk->k...", &operands), naive(&["abij", "bjk"], "kab", &operands));
    assert_eq!(indices(einsum(",", [2, 3])), [Some(6)]);

    let matrix = Array::zeros(DType::F64, [2, 3]).unwrap();
    let faults = [
        ("ij", ErrorKind::Value, "for 1 operands"),
        ("ij,k", ErrorKind::Shape, "`k` to an operand of shape [2, 3]"),
        ("ij,jk", ErrorKind::Shape, "`j` the extents 3 and 2"),
        ("ii,jk", ErrorKind::Shape, "`i` the extents 2 and 3"),
        ("ij,ié", ErrorKind::Value, "'é'"),
        ("ij,ij->ii", ErrorKind::Value, "`i` twice"),
        ("ij,ij->k", ErrorKind::Value, "in no operand"),
        ("...,...->", ErrorKind::Value, "not in the result"),
    ];
    for (subscripts, kind, phrase) in faults {
        assert_refused(einsum(subscripts, [&matrix, &matrix]), kind, phrase);
    }
}
