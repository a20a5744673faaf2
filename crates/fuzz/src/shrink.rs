//! Makes a failing case small, by greedy steps that keep it well typed and failing.

use crate::case::Case;
use crate::expr::Expr;

/// The smallest case found that `still_fails`, which may also answer "no" once its patience runs out.
pub fn shrink(mut case: Case, mut still_fails: impl FnMut(&Case) -> bool) -> Case {
    let length = |case: &Case| case.body.marked_text().len();
    loop {
        let before = length(&case);
        let mut at = 0;
        while at < case.body.descendants().len() {
            let mut candidates: Vec<Case> = replacements(&case.body, at).map(|body| case.with_body(body)).collect();
            candidates.retain(|candidate| length(candidate) < length(&case) && candidate.is_well_formed());
            candidates.sort_by_cached_key(length);
            candidates.dedup_by_key(|candidate| candidate.body.marked_text());
            match candidates.into_iter().find(&mut still_fails) {
                Some(smaller) => case = smaller,
                None => at += 1,
            }
        }
        if length(&case) == before {
            return shrink_sizes(case, still_fails);
        }
    }
}

fn shrink_sizes(mut case: Case, mut still_fails: impl FnMut(&Case) -> bool) -> Case {
    for axis in 0..3 {
        let smaller = [0, 1, 2, 3, 9, 17, 33, 100, 1025].into_iter().filter(|&size| size < case.runs[0][axis]);
        let mut candidates = smaller.map(|size| {
            let mut candidate = case.clone();
            candidate.runs[0][axis] = size;
            candidate
        });
        case = candidates.find(&mut still_fails).unwrap_or(case);
    }
    case
}

/// Copies of `root` whose expression number `at` has become a zero or one of its own parts.
fn replacements(root: &Expr, at: usize) -> impl Iterator<Item = Expr> {
    let old = root.descendants()[at];
    let any_type = is_result(root, old);
    let parts = old.descendants().into_iter().skip(1).filter(move |part| any_type || part.ty == old.ty);
    parts.cloned().chain([Expr::zero(&old.ty)]).map(move |new| replace(root, old, &new))
}

/// Whether the value of `part` is that of `root`, so that its type is free to change.
fn is_result(root: &Expr, part: &Expr) -> bool {
    std::ptr::eq(root, part) || root.is_let() && root.children.last().is_some_and(|body| is_result(body, part))
}

fn replace(expr: &Expr, old: &Expr, new: &Expr) -> Expr {
    if std::ptr::eq(expr, old) {
        return new.clone();
    }
    let children: Vec<Expr> = expr.children.iter().map(|child| replace(child, old, new)).collect();
    let ty = children.last().filter(|_| expr.is_let()).map_or(&expr.ty, |body| &body.ty).clone();
    Expr::new(&ty, &expr.template, children)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::generate;

    #[test]
    fn shrinking_keeps_the_fault_and_little_else() {
        let length = |case: &Case| case.body.marked_text().len();
        let has_fault = |case: &Case| case.body.marked_text().contains("(rotate ");
        let cases = (0..200).map(|seed| generate(seed, false)).filter(|case| has_fault(case) && length(case) > 500);
        let lengths: Vec<usize> =
            cases.map(|case| shrink(case, has_fault)).filter(has_fault).map(|case| length(&case)).collect();
        assert!(lengths.len() > 5 && lengths.iter().sum::<usize>() < 100 * lengths.len(), "{lengths:?}");
    }
}
