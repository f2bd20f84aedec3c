//! `--trace-leaks`: the backtraces that hold a leak, and none that only hold a cache.

use std::fs;

use rankle::{CaseResult, LeakStack, Outcome, Rank, Resource, Verdict};
use rstest::rstest;

use crate::support::*;

const KIB: u64 = 1 << 10;

fn traced(sandbox: &Sandbox, line: &str) -> CaseResult {
    sandbox.rankle(&format!("exec -n 1 --json --launcher direct --trace-leaks {line}")).result()
}

#[track_caller]
fn stacks_of(result: &CaseResult, resource: Resource) -> &[LeakStack] {
    let leak = result.leaks.iter().find(|leak| leak.resource == resource);
    &leak.unwrap_or_else(|| panic!("{resource} did not leak\n{result}")).stacks
}

fn function(stack: &LeakStack, place: usize) -> &str {
    stack.frames[place].function.as_deref().unwrap_or_default()
}

/// The first function of each backtrace, and how much it keeps.
#[track_caller]
fn first_functions(result: &CaseResult, resource: Resource) -> Vec<(&str, u64)> {
    stacks_of(result, resource).iter().map(|stack| (function(stack, 0), stack.per_round)).collect()
}

/// Asserts that the planted leak of `resource` is named, and no other function of that program.
#[track_caller]
fn assert_names_only_the_leak(result: &CaseResult, resource: Resource) {
    let stacks = stacks_of(result, resource);
    assert_eq!(
        stacks.first().map(|it| [function(it, 0), function(it, 1)]),
        Some(["take", "leak"]),
        "{result}"
    );
    let is_of_leak = |stack: &LeakStack| stack.frames.iter().any(|it| it.function.as_deref() == Some("leak"));
    assert!(stacks.iter().all(is_of_leak), "{result}");
}

#[rstest]
fn each_resource_of_a_process_is_traced(#[values("leak", "killed")] mode: &str) {
    let result = traced(&Sandbox::new(), &format!("-- @leaks/planted.c {mode}"));
    for (resource, amounts) in [
        // Each thread's stack is a mapping, and glibc allocates a little for it too.
        (Resource::Heap, &[1000][..]),
        (Resource::Mapped, &[256 * KIB, 64 * KIB]),
        (Resource::Maps, &[1]),
        (Resource::Fds, &[2]),
        (Resource::Threads, &[1]),
    ] {
        assert_names_only_the_leak(&result, resource);
        let own = first_functions(&result, resource).into_iter().filter(|(function, _)| *function == "take");
        assert_eq!(Vec::from_iter(own.map(|(_, amount)| amount)), amounts, "{resource}\n{result}");
    }
    assert!(!result.record.unwrap().join("rank-0/trace.jsonl").exists());
}

#[rstest]
#[case::by_marks("", "")]
#[case::by_the_clock("--sample-every 20ms", "30")]
fn neither_a_cache_nor_the_tracer_itself_is_a_leak(#[case] option: &str, #[case] pace: &str) {
    let result = traced(&Sandbox::new(), &format!("{option} -- @leaks/planted.c level {pace}"));
    assert_outcome(&result, Outcome::Clean, "");
}

#[test]
fn rounds_by_the_clock_are_traced() {
    let result = traced(&Sandbox::new(), "--sample-every 50ms -- @leaks/planted.c leak 30");
    assert_names_only_the_leak(&result, Resource::Fds);
}

#[test]
fn a_forked_process_is_traced() {
    assert_names_only_the_leak(&traced(&Sandbox::new(), "-- @leaks/planted.c child"), Resource::Fds);
}

#[test]
fn the_first_frame_is_the_caller_of_any_allocator() {
    let result = traced(&Sandbox::new(), "--watch heap -- @leaks/allocators.cpp");
    let expected = [
        ("by_new", 800),
        ("by_calloc", 700),
        ("by_realloc", 600),
        ("by_aligned_alloc", 512),
        ("by_memalign", 400),
        ("by_posix_memalign", 300),
        ("on_a_thread", 200),
    ];
    assert_eq!(first_functions(&result, Resource::Heap), expected, "{result}");
}

#[test]
fn an_unloaded_plugin_is_named_amid_threads_forks_and_cancellations() {
    let sandbox = Sandbox::new();
    let built = Ran::of(&mut sandbox.shell(r#"cc -shared -fPIC "$FIXTURES/leaks/plugin.c" -o plugin.so"#));
    assert_eq!(built.status(), 0, "{}", built.stderr());
    let result = traced(&sandbox, "--watch heap -- @leaks/busy.c ./plugin.so");
    assert_outcome(&result, Outcome::Leak, "");
    assert_eq!(first_functions(&result, Resource::Heap)[0], ("keep_in_plugin", 4 * KIB), "{result}");
}

#[rstest]
#[case("cuda", "CUDA")]
#[case("rocm", "HIP")]
#[case("ascend", "ASCEND")]
fn device_memory_is_traced(#[case] device: &str, #[case] runtime: &str) {
    let line = format!(
        "--toolchain {MPICH} --device {device} --evidence virtual --cflags -D{runtime} -- @leaks/on_device.c"
    );
    let result = traced(&Sandbox::new(), &line);
    assert_eq!(first_functions(&result, Resource::Device), [("leak", 2048 * KIB)], "{result}");
}

#[test]
fn an_ipc_leak_names_the_call_that_attached_the_buffer() {
    let line = format!("run cuda::growing_buffers/fresh --evidence virtual --toolchain {CUDA_OPENMPI}");
    let result = Sandbox::new().rankle(&format!("{line} --json --trace-leaks")).result();
    let [stack] = stacks_of(&result, Resource::Device) else { panic!("{result}") };
    assert_eq!((result.leaks[0].rank, stack.rank, stack.attaches), (Some(Rank(0)), Rank(1), true));
    assert_eq!((stack.per_round, result.verdict), (result.leaks[0].per_round, Verdict::Known));
    assert!(function(stack, 0).starts_with("uct_cuda_ipc_"), "{result}");
}

/// The functions and the sizes are those that valgrind gives.
#[test]
fn static_functions_of_an_mpi_are_named() {
    let line =
        "--virtual-hosts 2 --sample-on MPI_Comm_free --trace-leaks -- @leaks/duplicate_communicators.c";
    let result = Sandbox::new().exec(OPENMPI, line);
    let expected = [("ompi_coll_tuned_comm_query", 1216), ("tuned_module_enable", 152)];
    assert_eq!(first_functions(&result, Resource::Heap), expected, "{result}");
}

#[test]
fn tracing_without_rounds_says_how_to_get_them() {
    let result = traced(&Sandbox::new(), "-- @marks/rounds.c leak 0");
    assert!(result.warnings.iter().any(|warning| warning.contains("--sample-on")), "{result}");
}

/// Runs a case file whose program leaks in `keep`, with the further keys in `header`.
fn run_case_file(sandbox: &Sandbox, header: &str, options: &str) -> CaseResult {
    let program = r#"
        #include <rankle.h>
        #include <stdlib.h>
        void *volatile kept;
        __attribute__((noinline)) void keep(void) { kept = malloc(4096); }
        int main(void) { for (int round = 0; round < 40; round++) keep(), rankle_end_round(); }
    "#;
    let case = format!(
        "format = 1\nname = 'mine::keeps'\nranks = 1\nwithout_mpi = true\nwatch = ['heap']\n{header}\n\
         [files]\n'keeps.c' = '''{program}'''\n[workload]\nkind = 'program'\npath = 'keeps.c'\n"
    );
    fs::write(sandbox.path("keeps.toml"), case).unwrap();
    sandbox
        .rankle(&format!("run mine::keeps --cases keeps.toml --toolchain {MPICH} --json {options}"))
        .result()
}

#[rstest]
#[case("keep", Verdict::Pass)]
#[case("main", Verdict::Pass)]
#[case("another", Verdict::Fail)]
fn a_case_can_tie_a_leak_to_a_function(#[case] function: &str, #[case] verdict: Verdict) {
    let found = format!("{{ kind = 'growth', function = '{function}' }}");
    let header = format!("expect = {{ outcomes = ['leak'], rules = [{{ found = {found} }}] }}");
    assert_eq!(run_case_file(&Sandbox::new(), &header, "").verdict, verdict);
}

#[test]
fn a_leak_that_is_not_on_record_is_traced_and_shown_everywhere() {
    let sandbox = Sandbox::new();
    let result = run_case_file(&sandbox, "", "--out out --junit junit.xml");
    assert_eq!(
        (result.verdict, first_functions(&result, Resource::Heap)),
        (Verdict::Fail, vec![("keep", 4096)])
    );
    assert_eq!(result.findings[0].frames, result.leaks[0].stacks[0].frames);

    sandbox.rankle("report out --markdown report.md --html report.html");
    let record = result.record.as_ref().unwrap().display();
    let summary = sandbox.rankle(&format!("bundle '{record}' -o bundle.tar.gz")).stdout();
    let files =
        ["junit.xml", "report.md", "report.html"].map(|it| fs::read_to_string(sandbox.path(it)).unwrap());
    for text in files.into_iter().chain([summary, result.to_string()]) {
        assert!(text.contains("heap: rank 0 takes and keeps 4 KiB a round, in keep"), "{text}");
    }
}

#[test]
fn a_leak_that_is_expected_is_not_traced_unasked() {
    let result = run_case_file(&Sandbox::new(), "expect = { outcomes = ['leak'] }", "");
    assert_eq!((result.verdict, stacks_of(&result, Resource::Heap)), (Verdict::Pass, &[][..]));
}
