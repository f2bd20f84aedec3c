//! What a job on NPUs is given. The real ones are empty files in a `/dev` that the test mounts.

use rankle::Outcome;

use crate::support::*;

/// Replaces `/dev` by one with four NPUs.
const WITH_NPUS: &str = r#"
mkdir dev && mount -t tmpfs tmpfs dev && mkdir dev/shm || exit 99
for node in null zero full random urandom tty; do touch dev/$node && mount --bind /dev/$node dev/$node || exit 99; done
(cd dev && touch davinci_manager devmm_svm davinci0 davinci1 davinci2 davinci3 && ln -s /proc/self/fd fd)
mount --rbind dev /dev && ip link set lo up || exit 99
export ours=$(readlink /proc/self/ns/mnt)
"#;

#[test]
fn a_job_on_real_npus_stays_in_our_mount_namespace() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    let exec =
        "rankle exec -n 1 --json --toolchain $MPICH --launcher direct --device ascend --evidence hardware";
    let program = r#"sh -c 'test $(readlink /proc/self/ns/mnt) = $ours && echo shared || echo apart'"#;
    let script = format!("{WITH_NPUS}{exec} -- {program}; {exec} --namespaces mount -- {program}");
    let results = Ran::of(&mut sandbox.shell_apart(&script)).results();
    let seen = results.iter().map(|result| {
        (output_of(result, 0), result.warnings.iter().any(|warning| warning.contains("claims every NPU")))
    });
    assert_eq!(Vec::from_iter(seen), [("shared\n".into(), false), ("apart\n".into(), true)]);
}

#[test]
fn an_untrusted_job_sees_only_the_npus_that_are_chosen() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    let script = format!(
        r#"{WITH_NPUS}
        rankle exec -n 1 --toolchain $MPICH --launcher direct --device ascend --evidence hardware --expect crash \
            -- sh -c 'echo /dev/davinci* $ASCEND_RT_VISIBLE_DEVICES' >/dev/null
        rankle bundle rankle-results/latest -o bundle.tar.gz >/dev/null
        ASCEND_RT_VISIBLE_DEVICES=1,3 rankle replay bundle.tar.gz --json"#
    );
    let result = Ran::of(&mut sandbox.shell_apart(&script)).result();
    assert_eq!(output_of(&result, 0), "/dev/davinci1 /dev/davinci3 /dev/davinci_manager 0,1\n");
}

#[test]
fn canns_logs_reach_a_record_whose_path_is_too_long_for_cann() {
    // As CANN does, the program resolves the links in the path and cuts it.
    let program = r#"sh -c 'mkdir -p "$ASCEND_PROCESS_LOG_PATH"; root=$(realpath "$ASCEND_PROCESS_LOG_PATH" | cut -b -255)
        mkdir -p "$root/debug/plog"; echo "logged by $RANKLE_RANK" >"$root/debug/plog/plog.log"'"#;
    let deep = vec!["deep"; 60].join("/");
    let options = format!("--launcher direct --device ascend --evidence virtual --out {deep}");
    let result = Sandbox::new().exec(MPICH, &format!("{options} -- {program}"));
    assert_eq!(result.outcome, Some(Outcome::Clean), "{result}");
    for rank in 0..2 {
        let log = result.record.as_ref().unwrap().join(format!("rank-{rank}/logs/debug/plog/plog.log"));
        assert_eq!(std::fs::read_to_string(log).unwrap(), format!("logged by {rank}\n"));
    }
}
