//! The compiler's flags, and the libraries that need none.

use rstest::rstest;

use super::*;

/// Leaves a shell in a copy of the project, with its input in `input.txt`.
const IN_PROJECT: &str = r#"cp -r "$FIXTURES/building/project" . && cd project && echo 7 >input.txt"#;
const EXEC: &str = "rankle exec -n 1 --json --toolchain $MPICH --launcher direct";
const FLAGS: &str = r#"--cflags '-Iinclude twice.c' --cflags '-D "FACTOR=(1 + 2)"'"#;

#[rstest]
#[case(OPENMPI, "--cflags '-fopenmp -lm' -- @building/needs_libraries.c", "3 threads")]
#[case(MPICH, "-- @building/needs_libraries.c", "3 threads")]
#[case(MPICH, "-- @building/threads.c", "3 threads")]
#[case(MPICH, "--launcher direct -- @building/threads.f90", "3 threads")]
#[case(MPICH, "--cflags -fno-openmp -- @building/threads.c", "1 threads")]
fn openmp_is_on_unless_it_is_switched_off(#[case] toolchain: &str, #[case] line: &str, #[case] output: &str) {
    assert_eq!(printed(&Sandbox::new().exec(toolchain, line), 0), output);
}

#[rstest]
#[case::static_one("cc -c -Iinclude twice.c && ar rc lib/libtwice.a twice.o")]
#[case::shared_one("cc -shared -fPIC -Iinclude twice.c -o lib/libtwice.so")]
fn a_library_is_linked_and_found(#[case] build: &str) {
    let flags = "--cflags '-DFACTOR=1 -I include -Llib -ltwice'";
    let script = format!("{IN_PROJECT} && mkdir lib && {build} && {EXEC} {flags} -- main.c <input.txt");
    assert_eq!(printed(&result_of(&Sandbox::new(), &script), 0), "14");
}

#[test]
fn a_saved_case_and_its_bundle_find_their_files_from_anywhere() {
    let sandbox = Sandbox::new();
    let save = format!("{IN_PROJECT} && {EXEC} {FLAGS} --save cases/it.toml -- main.c <input.txt");
    assert_eq!(printed(&result_of(&sandbox, &save), 0), "42");

    let replayed = result_of(&sandbox, "mv project moved && rankle replay --json moved/cases/it.toml");
    assert_eq!(printed(&replayed, 0), "42");

    let record = replayed.record.unwrap();
    let bundle = format!("rankle bundle {record:?} -o it.tar.gz >/dev/null && rm -r moved");
    let confined = result_of(&sandbox, &format!("{bundle} && rankle replay --json it.tar.gz"));
    assert_eq!(printed(&confined, 0), "42");
}

#[test]
fn a_case_file_may_have_its_flags_in_one_string() {
    let sandbox = Sandbox::new();
    let workload = r#"{ kind = "program", path = "main.c", stdin = "input.txt", cflags = "-DFACTOR=2 -Iinclude twice.c" }"#;
    let case = format!(
        "format = 1\nname = 'mine::flags'\nranks = 1\ntoolchains = ['system']\nworkload = {workload}"
    );
    std::fs::write(sandbox.path("it.toml"), case).unwrap();
    let script = format!("({IN_PROJECT}) && mv it.toml project && rankle replay --json project/it.toml");
    assert_eq!(printed(&result_of(&sandbox, &script), 0), "28");
}

#[rstest]
#[case("--cflags \"-DA='b\" -- @allreduce.c", "is never closed")]
#[case("--cflags -O2 -- true", "is not compiled")]
#[case("--cflags '-o elsewhere' -- @allreduce.c", "cflags cannot hold -o")]
#[case("--cflags -fsyntax-only -- @allreduce.c", "the compiler writes no program")]
#[case("--cflags missing.c -- @allreduce.c", "missing.c: No such file")]
fn wrong_flags_are_refused(#[case] line: &str, #[case] message: &str) {
    assert_refused(&Sandbox::new().rankle(&format!("exec -n 1 --toolchain {MPICH} {line}")), message);
}

#[rstest]
fn a_ucx_program_needs_no_flags(
    #[values("ucx-1.21.0", "ucx-1.22.0", "openmpi-5.0.10+ucx-1.21.0", OPENMPI, MPICH)] toolchain: &str,
) {
    let result = Sandbox::new().exec(toolchain, "-- @building/ucp_message.c");
    assert_eq!((printed(&result, 0).as_str(), &result.warnings[..]), ("42", &[][..]));
}
