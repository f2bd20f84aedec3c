//! Captured and published logs. They are not in the repository; `RANKLE_SAMPLES` names their folder.

use std::path::PathBuf;
use std::{env, fs};

use rankle_explain::Logs;

use crate::TABLES;

/// For each folder of samples: the first cause, and parts of the names of the samples that have it. The first part
/// that fits counts, and a sample that none fits must have no cause. These labels are model-labelled.
const EXPECTED: [(&str, &[(&str, &str)]); 6] = [
    (
        "ascend-shmem",
        &[
            ("none", "size-diff-cann-across v1.0.0-ub-config v1.3.0-ub-config v1.5.1-ub-config before-init"),
            ("none", "v1.5.1-env-none-enp1 full-address"),
            ("out_of_memory", "size-overhead cann-big-put"),
            ("none", "size-diff-cann"),
            ("unequal_heaps", "size-diff"),
            ("unaligned_heap", "size-unaligned"),
            ("invalid_heap_size", "size-over-40g size-zero"),
            ("asymmetric_malloc", "asym-malloc-debug asym-malloc-zero"),
            ("occupied_port", "port-busy"),
            ("unavailable_address", "unavailable bad-uidaddr"),
            ("missing_interface", "ifname-lo ifname-missing no-nic .0-env-none-enp1 as-ifname"),
            ("invalid_address", "scheme ip-uidaddr as-uidaddr port-1024 port-low"),
            ("unreachable_peer", ".0-ipv6-uidaddr"),
            ("peer_lost", "peer-"),
            ("small_staging_buffer", "ub-config"),
        ],
    ),
    (
        "memfabric",
        &[
            ("occupied_port", "port-busy"),
            ("unavailable_address", "ip-unavailable"),
            ("unaligned_heap", "size-unaligned"),
            ("missing_driver", "nodev-ok"),
        ],
    ),
    (
        "plog",
        &[
            ("out_of_memory", "oom-errors"),
            ("host_memory_registration", "memfabric-wrapped"),
            ("occupied_port", "port-busy port-then-timeout"),
            ("ranks_never_joined", "rank-missing"),
            ("link_timeout", "link-timeout"),
            ("argument_mismatch", "op-mismatch"),
            ("execution_timeout", "exec-timeout"),
            ("bad_environment", "bad-env"),
        ],
    ),
    (
        "errmsg",
        &[
            ("bad_environment", "ei0001"),
            ("execution_timeout", "ei0002"),
            ("argument_mismatch", "ei0005"),
            ("link_timeout", "ei0006"),
            ("occupied_port", "ei0019 ej0003"),
            ("out_of_memory", "el0004"),
        ],
    ),
    ("npu-smi", &[]),
    ("service-profiler", &[]),
];

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_give_their_first_causes_and_healthy_ones_give_none() {
    let root =
        PathBuf::from(env::var_os("RANKLE_SAMPLES").expect("RANKLE_SAMPLES names the folder of samples"));
    let (mut wrong, mut named) = (Vec::new(), 0);
    for (folder, labels) in EXPECTED {
        let paths = fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.extension().is_none_or(|ending| ending != "json")) {
            let name = path.file_name().unwrap().to_string_lossy();
            let label = labels.iter().find(|(_, parts)| parts.split(' ').any(|part| name.contains(part)));
            let expected = label.map_or("none", |(cause, _)| cause);

            let mut logs = Logs::new(&TABLES).with_error_line();
            logs.add_path(&path, |file, reason| panic!("{file:?}: {reason}")).unwrap();
            let first = logs.explain().causes.into_iter().next();
            let stacks: &[&str] = match folder {
                "ascend-shmem" => &["aclshmem"],
                "memfabric" => &["memfabric"],
                _ => &["cann", "hccl"],
            };
            let is_right = first.as_ref().map_or(expected == "none", |it| {
                it.cause == expected && stacks.contains(&it.quote.stack.as_str())
            });
            named += usize::from(first.is_some());
            wrong.extend((!is_right).then(|| format!("{name}: expected {expected}, found {first:?}")));
        }
    }
    assert!(wrong.is_empty() && named > 100, "{named} have a cause; {wrong:#?}");
}
