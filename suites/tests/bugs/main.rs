//! The tables in `docs/reference/bugs.md`, which are generated from the catalogue.

mod report;

use std::path::Path;
use std::{env, fs};

use rankle_suites::catalogue;

use report::Report;

const UPDATE: &str = "UPDATE_DOCS";

/// Each report, the case that shows it, and what goes wrong.
#[rustfmt::skip]
const REPORTS: [(&str, &str, &str); 16] = [
    ("open-mpi/ompi#13918", "mpi::graph_loop", "`MPI_Dist_graph_create` deadlocks in a loop"),
    ("open-mpi/ompi#12854", "mpi::session_twice_with_info", "Double free in the second session, while an info object exists"),
    ("open-mpi/ompi#11604", "openshmem::single_pe", "OpenSHMEM segfaults at exit"),
    ("open-mpi/ompi#8827", "mpi::datatype_loop_over_ucx", "Each datatype that goes through UCX leaks heap"),
    ("pmodels/mpich#6101", "mpi::session_twice", "A second session segfaults (4.0) or fails (4.1)"),
    ("pmodels/mpich#7057", "mpi::all_ranks_fail", "`mpiexec` sometimes returns 0 when every rank has failed"),
    ("openucx/ucx#11854", "ucx::same_process_fragments", "Each context leaks 512 MiB of GPU memory"),
    ("open-mpi/ompi#10523", "mpi::bcast_as_one_block/split_binary_tree", "A broadcast hangs if the root's type differs"),
    ("open-mpi/ompi#7394", "mpi::killed_rank_leaves_segments/posix", "Segments stay in `/dev/shm`"),
    ("open-mpi/ompi#9051", "cuda::growing_buffers/fresh_addresses", "UCX's CUDA IPC cache keeps freed buffers"),
    ("open-mpi/ompi#12849", "cuda::smcuda_growing_buffers/fresh_addresses", "Open MPI's own CUDA IPC cache keeps freed buffers"),
    ("pmodels/mpich#7304", "cuda::reallocated_buffers", "A GPU buffer at a freed address is received with the old one's data"),
    ("open-mpi/ompi#13170", "rocm::growing_buffers/fresh_addresses", "UCX's ROCm IPC cache keeps freed buffers"),
    ("NVIDIA/nccl#1944", "nccl::one_rank_allreduce", "An allreduce on one rank leaks 160 B of heap"),
    ("NVIDIA/nccl#1417", "nccl::mismatched_counts/far_apart", "Counts that differ hang, or in `two_apart` give a wrong sum"),
    ("ROCm/hip#3886", "rocm::export_then_free/dma_buf", "A buffer whose IPC handle was made is not freed"),
];

fn reports() -> Vec<Report> {
    let catalogue = catalogue();
    REPORTS.into_iter().map(|row| Report::new(row, &catalogue)).collect()
}

/// `page`, with `lines` between the two marks that carry `name`.
fn fill(page: &str, name: &str, lines: &[String]) -> String {
    let (begin, end) = (format!("<!-- generated: {name} -->\n"), format!("<!-- end: {name} -->"));
    let (before, rest) = page.split_once(&begin).unwrap_or_else(|| panic!("{begin} is missing"));
    let (_, after) = rest.split_once(&end).unwrap_or_else(|| panic!("{end} is missing"));
    format!("{before}{begin}\n{}\n\n{end}{after}", lines.join("\n"))
}

fn table(columns: &[&str], rows: impl Iterator<Item = String>) -> Vec<String> {
    let head = [format!("| {} |", columns.join(" | ")), format!("|{}", "---|".repeat(columns.len()))];
    head.into_iter().chain(rows).collect()
}

#[test]
fn the_page_shows_what_the_catalogue_holds() {
    let (on_hardware, reproduced): (Vec<_>, Vec<_>) = reports().into_iter().partition(Report::needs_hardware);
    let with_fix = reproduced.iter().filter(|report| !report.fixed().is_empty()).count();
    let count = format!(
        "{} reports reproduce with no hardware, {with_fix} of them on a broken and a fixed release.\n",
        reproduced.len()
    );
    let columns = ["Report", "Defect", "On record for", "Broken", "Fixed", "Evidence", "Command"];
    let reproduced = [vec![count], table(&columns, reproduced.iter().map(Report::reproduced))].concat();
    let columns = ["Report", "Defect", "On record for", "GPUs", "Command"];
    let on_hardware = table(&columns, on_hardware.iter().map(Report::never_run));

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference/bugs.md");
    let page = fs::read_to_string(&path).unwrap();
    let current = fill(&fill(&page, "reproduced", &reproduced), "hardware", &on_hardware);
    if env::var_os(UPDATE).is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(
        page == current,
        "docs/reference/bugs.md is stale: run `{UPDATE}=1 cargo nextest run -E 'binary(bugs)'`"
    );
}

#[test]
fn every_report_that_a_case_names_has_a_row() {
    let reports = reports();
    for case in catalogue() {
        for link in case.known.iter().map(|known| &known.source).filter(|it| it.contains("/issues/")) {
            assert!(
                reports.iter().any(|report| report.link == *link),
                "add {link} to REPORTS in {}",
                file!()
            );
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn every_toolchain_that_a_case_names_is_pinned_or_an_image() {
    let pins = rankle_toolchain::pinned_names();
    for name in catalogue().into_iter().flat_map(|case| case.toolchains) {
        assert!(
            pins.contains(&name) || rankle_toolchain::named_packages(&name).is_err(),
            "{name} has no pin"
        );
    }
}
