//! The page of a run with more toolchains and cases than any screen holds.

use rankle::prelude::*;
use rankle_report::{Report, Runs, html};
use serde_json::json;
use tempfile::TempDir;

use super::save;
use crate::chromium::{Chromium, Screen};
use crate::synthetic::{self, Doings, result, store};

/// The result that is furthest from the top left corner. It has a plot, logs and a command.
pub const FAR: &str = "mpi::window_loop_with_a_long_name/two_hosts@openmpi-5.0.11";

pub fn link_to(anchor: &str) -> String {
    format!(".grid a[href='#{anchor}']")
}

/// `rest` is the query and the fragment.
pub fn open(screen: Screen, rest: &str) -> (Chromium, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mpich = (1..=11).map(|minor| format!("mpich-4.{minor}"));
    let toolchains = mpich.chain(["openmpi-5.0.10+ucx-1.20.1", "openmpi-5.0.11"].map(String::from));
    for toolchain in toolchains {
        let passes = (10..50).map(|number| format!("mpi::case_{number} {toolchain} pass clean"));
        store(folder.path(), passes.map(|words| result(&words)));
    }
    let mut others = [
        "mpi::skipped_collective mpich-4.1 known hang",
        "mpi::skipped_collective mpich-4.1 known hang variant=barrier",
        "mpi::leaks_and_crashes mpich-4.2 fail crash heap:4096",
        "mpi::repeated mpich-4.3 fail crash",
        "mpi::repeated mpich-4.3 known leak repeat=1",
        "ucx::fragments ucx-1.20.1 pass clean evidence=virtual",
        "hccl::port_in_use system skip",
        "hccl::late_rank system skip",
    ]
    .map(result);
    others[0]["faults"] = json!([{"spec": "call=MPI_Allreduce,skip", "fired": true, "receipt": null}]);
    others[2]["reason"] = "rank 1 died in MPI_Allreduce".into();
    others[5]["reason"] = "no errors, unlike under mpich; leaks not watched".into();
    store(folder.path(), others);

    let case = synthetic::case("mpi::window_loop_with_a_long_name", 2).variant("two_hosts");
    let case = case.watch([Resource::Heap]).no_control("it is made up");
    let case = case.expect(Expect::from(Outcome::Clean).no_log(r"(readv|writev) failed ?: .*\d+"));
    let doings =
        |_| Doings { log: format!("{}\n\0\n", "wide".repeat(90)).repeat(20), ..Doings::leaking(4096) };
    let record = synthetic::write_record(&folder.path().join("a/b"), &case, "openmpi-5.0.11", doings);
    let mut far = synthetic::judge(&record, None);
    far.rerun = Some(format!("rankle run --exact {} --toolchain openmpi-5.0.11", far.label()));
    let runs = Runs::load(&[store(folder.path(), [far])]).unwrap();

    let mut browser = Chromium::start();
    browser.use_screen(screen);
    browser.open(&save(folder.path(), "page.html", &html::render(&Report::new(&runs, None))), rest);
    (browser, folder)
}
