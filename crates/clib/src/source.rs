//! Puts the library's C file together.

use raido_codegen::{Target, string_literal};

use crate::{Contents, Engine, Unit, VERSION, namespace, tables};

macro_rules! files {
    ($($name:literal),*) => {
        concat!($("\n", include_str!(concat!("../c/", $name))),*)
    };
}

/// Each uses only those before it.
const RUNTIME: &str = files!(
    "heap.c",
    "pool.c",
    "config.c",
    "team.c",
    "context.c",
    "object.c",
    "records.c",
    "arrays.c",
    "store.c",
    "call.c"
);

/// Gives what generated units would share among themselves to this file alone. Nothing is inlined, as in an executable.
const PRIVATE: &str = "#define RD_SHARED static __attribute__((noinline))\n\
                       #define RD_DECLARED_DATA static\n\
                       #define RD_DEFINED_DATA static\n";

/// `declarations` is the text of the header, and `definitions` that of the typed functions.
pub fn assemble(contents: &Contents, declarations: &str, definitions: &str) -> String {
    let tuning_names: String =
        contents.tuning_params().iter().map(|name| string_literal(name.as_bytes()) + ", ").collect();
    let nothing = Unit { text: String::new(), entries: 0 };
    let checks = embed(contents.constant_checks.as_ref().unwrap_or(&nothing), "constants");
    let (code, backend) = match &contents.engine {
        Engine::Cpu { forms, .. } => (embed_forms(forms), files!("cpu.c")),
        Engine::Gpu { api, program } => (embed_text(api, program), files!("gpu.c")),
    };
    [
        &format!("/* A Futhark program as a C library, written by Raido {VERSION}. Link it with -lm -pthread. */\n"),
        files!("system.h"),
        &format!("\n{declarations}\n{}", raido_runtime::HEADER),
        &format!("\nstatic const char *const rd_tuning_names[] = {{{tuning_names}NULL}};\n"),
        RUNTIME,
        files!("code_start.h"),
        &code,
        &checks,
        files!("code_end.h"),
        "\nstatic const rd_entry *rd_constant_checks(void) { return rd_constants_entries; }\n",
        backend,
        &tables::describe(contents.exports),
        definitions,
        files!("end.h"),
    ]
    .concat()
}

fn embed_forms(forms: &[(Target, Unit)]) -> String {
    let mut text = match forms {
        [(only, _)] => format!("\n#define RD_WITH_{}\n", only.name()),
        _ => files!("targets.h").to_owned(),
    };
    for (target, unit) in forms {
        text += &format!("\n#ifdef RD_WITH_{}{}#endif\n", target.name(), embed(unit, target.name()));
    }
    text
}

fn embed_text(api: &str, program: &str) -> String {
    let line = |line: &str| format!("\n  {}", string_literal(line.as_bytes()));
    let lines: String = program.split_inclusive('\n').map(line).collect();
    format!(
        "\n#define RD_VERSION \"{VERSION}\"\n#define RD_GPU_API \"{api}\"\n\n\
         static const char rd_gpu_program[] = \"\"{lines};\n"
    )
}

/// The unit in a namespace, with the table `rd_NAMESPACE_entries`, which ends with null.
fn embed(unit: &Unit, space: &str) -> String {
    let entries = || (0..unit.entries).map(|entry| format!("rd_entry_{entry}"));
    let declare = |name| format!("static int {name}(rd_worker *, const rd_value *, rd_value *);\n");
    let table: String = entries().map(|name| name + ", ").collect();
    // Under one target after another, clang would take these for several versions of one function.
    let (maths, own): (Vec<_>, Vec<_>) = unit.text.split_inclusive('\n').partition(|line| declares_c_maths(line));
    let text = [
        "\n#if !defined(__clang__)\n#pragma GCC push_options\n#endif\n",
        PRIVATE,
        &entries().map(declare).collect::<String>(),
        &maths.concat(),
        &own.concat(),
        "#if !defined(__clang__)\n#pragma GCC pop_options\n#endif\n",
        &format!("static const rd_entry rd_entries[] = {{{table}NULL}};\n"),
    ];
    namespace::enclose(&text.concat(), space)
}

/// Whether it is the prototype of a function of the C library. The code generator's own start with `RD_`.
fn declares_c_maths(line: &str) -> bool {
    (line.starts_with("f32 ") || line.starts_with("f64 ")) && line.ends_with(");\n")
}
