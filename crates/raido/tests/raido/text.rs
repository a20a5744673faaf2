//! Users' names, paths and messages stay text in generated code and on the C compiler's command line.

use crate::project::Project;

/// Everything that could end a literal, a comment or a word of a command, or start a format or a trigraph.
const ODD: &str = "-o \"'`x`$(y) */ ??/ %d%s%n \\\n\r@é";

const PROGRAM: &str = "
#[noinline] def größe' (x: i32) = assert (x % 10 != 7 && length \"*/ ??/ %d%s \\\" \\\\\" > 0) x
#[note(a, 1)] entry main (xs: []i32) (int': i64) = map (\\x -> größe' x + xs[int' + (#[param(große)] 0)]) xs
";

#[test]
fn messages_come_back_as_they_were_written() {
    let (path, scratch) = (format!("{ODD}.fut"), ODD.replace('/', ""));
    let project = Project::with(&[(&path, PROGRAM), (&format!("{scratch}/keep"), "")]).set("TMPDIR", &scratch);
    let backends = ["--interpret", "--backend=multicore"].into_iter();
    for backend in backends.chain(crate::gpu::opencl().map(|_| "--backend=opencl")) {
        let outcome = project.run_words(&["raido", "run", "-w", backend, "--", &path], "[1, 7] 0");
        outcome.ends_with(1, &["x % 10 != 7 && length \"*/ ??/ %d%s \\\" \\\\\" > 0", &format!("{path}:2:")]);
    }
    // A kernel only says which check has failed, so no dialect holds any of the text.
    for backend in ["--backend=cuda", "--backend=opencl"] {
        let kernels = project.run_words(&["raido", "explain", "-w", backend, "--emit=kernels", "--", &path], "");
        let kernels = kernels.succeeds();
        assert!(kernels.contains("raido") && !["??/", "%s", "größe", "`x`"].iter().any(|odd| kernels.contains(odd)));
    }
}
