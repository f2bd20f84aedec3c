#!/bin/sh
# Builds and runs the program beside this script. README.md describes the defect and the settings.
# The exit status is 0 for the good behaviour, 1 if the defect shows, and 125 if nothing could be tested.

ranks=@ranks@
time_limit=${TIME_LIMIT:-@time_limit@}
attempts=${ATTEMPTS:-@attempts@}
@exports@
#if on_hosts

# The defect was seen on several hosts. With only one, the nearest thing is to send everything over TCP.
if [ -z "$LAUNCHER" ]; then
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self
fi
#end

# shellcheck disable=SC2086 # CFLAGS may have several words.
build() {
@build@
}

# Replaces this shell with one rank of the program.
exec_rank() {
@rank_setup@
    exec timeout --foreground -s KILL $((time_limit + 10)) "$@"
}

# Compares the last run with the good behaviour, and exits if it differs.
judge() {
    line=$(logged 'reproducer: cannot run: ') && cannot_test "$line"
    ended_with '12[67]' && cannot_test "the program could not be started"
#if has_call_faults
    logged 'reproducer: fault: ' >/dev/null || cannot_test "the program never came to the call that has the fault"
#end
#if decided_by
    @forget_other_ranks@
#end
#if checks_data
    line=$(logged 'reproducer: @data_reports@: ') && defect "$line"
#end
#if excuses_data
    # A rank whose own call was changed gets other data, and so may any once the library has reported the misuse.
    if ! has_reported; then
        line=$(logged 'reproducer: wrong data: ' @unexcused_ranks@) && defect "$line"
    fi
#end
#if compares_blocks
    line=$(grep -rah 'reproducer: symmetric block' "$logs" | sort -u | cut -d ' ' -f 2-4 | uniq -d | head -n 1)
    [ -n "$line" ] && defect "the ranks have $line at different offsets"
#end
#if may_hang
    # After this fault the other ranks are right to wait.
    has_hung && return
#else
#if may_miss_failure
    # Hydra now and then misses that a rank has failed, and leaves the others waiting. That is not this defect.
    has_hung && ! has_given_up && defect "the job hangs: it was stopped after $time_limit s"
#else
    has_hung && defect "the job hangs: it was stopped after $time_limit s"
#end
#end
    ended_with '@crash_statuses@' && defect "a rank crashed, with the signal SIG$(kill -l "$rank_status")"
@output_checks@
#if measures_leaks
    line=$(logged 'reproducer: leak: ') && defect "$line"
#end
#if watches_shm
    line=$(find /dev/shm -mindepth 1 -user "$(id -u)" -newer "$logs/.start")
    [ -n "$line" ] && defect "these files were left behind: $line"
#end
#if checks_launcher_status
    if [ "$job_status" = 0 ] && ! ended_with 0 && [ "$(cat "$logs"/rank-*/status | wc -l)" = "$ranks" ]; then
        defect "the launcher returned 0, though every rank had failed"
    fi
#end
    if has_reported; then
#if may_report
        echo "The library reported an error, as it may: ${report#reproducer: }"
#else
#if may_handle_errors
        if [ "$job_status" != 0 ] || has_given_up; then defect "the job failed: ${report#reproducer: }"; fi
#else
        defect "the library reported an error: ${report#reproducer: }"
#end
#end
    else
#if !may_give_up
        has_given_up && defect "a rank gave up with the status $rank_status, though the library reported no error"
#end
#if must_report
        defect "the library reported no error"
#end
#if must_notice_failure
        has_given_up || program_output | grep -aqiE 'error|fail|cannot' || defect "the failed call went unnoticed"
#end
#if must_hang
        defect "the job ended, though its ranks should have waited"
#end
#if !must_report
        : # No error is due.
#end
    fi
@rule_checks@
#if needs_rounds
    logged 'reproducer: level: ' >/dev/null || cannot_test "the program ended too few rounds to tell a leak"
#end
}

# Whether the library or its launcher has reported an error. Sets `report` to its words.
has_reported() {
    report=$(logged 'reproducer: error: ') && return
#if may_abort
    # After the program's own abort, the library's words are only those of the tear-down.
    logged 'reproducer: abort: ' >/dev/null && return 1
#end
#if has_error_lines
    for pattern in \
        @error_lines@; do
        report=$(logged "$pattern") && return
    done
#end
#if uses_launcher
    report="the launcher ended the job with the status $job_status"
    [ "$job_status" != 0 ] && ! has_hung && ! has_given_up
#else
    return 1
#end
}

# ---- The rest of this script starts the ranks and reads their logs. ----

# logged PATTERN [FOLDER]...: prints the first line of the logs that matches, and fails if there is none.
logged() {
    wanted=$1 && shift
    grep -rahP -e "$wanted" "${@:-$logs}" 2>/dev/null | head -n 1 | grep -a ''
}

# ended_with PATTERN: whether a rank has ended with such a status. Sets `rank_status` to it.
ended_with() { rank_status=$(cat "$logs"/rank-*/status 2>/dev/null | grep -xP -m 1 -e "$1"); }

# A rank that died of SIGINT, SIGKILL, SIGPIPE or SIGTERM was ended by others.
has_given_up() {
#if may_abort
    rank_status="of MPI_Abort" && logged 'reproducer: abort: ' >/dev/null && return
#end
    ended_with '(?!(@excused_statuses@)$).*'
}

has_hung() { [ "$job_status" = 124 ] || [ "$seconds" -gt "$time_limit" ]; }
#if reads_output

program_output() { grep -ahv '^reproducer: ' "$logs"/rank-*/stdout.log "$logs"/rank-*/stderr.log; }
#end
#if same_output

# Prints the first word of the output that differs from both runs without the fault. Words that vary do not count.
changed_word() {
    for run in control-1 control-2 logs; do
        cat "$work/$run"/rank-*/stdout.log | tr -s '[:space:]' '\n' >"$work/$run.words"
    done
    paste "$work/control-1.words" "$work/control-2.words" "$work/logs.words" | grep -aP -m 1 '^(.*)\t\1\t(?!\1$)'
}
#end

finish() {
    for log in "$logs"/launcher.log "$logs"/rank-*/*.log; do
        [ -s "$log" ] && echo "--- ${log#"$logs"/}" && tail -n 20 "$log" | grep -a ''
    done
    printf '%s\n' "$2"
    exit "$1"
}
defect() { finish 1 "DEFECT: ${1#reproducer: }"; }
cannot_test() { finish 125 "NOT TESTED, which says nothing about the defect: $1"; }

run_job() {
    rm -rf "$logs" "$work/job" && mkdir "$logs" && touch "$logs/.start" && cp -R "$work/built" "$work/job"
    cd "$work/job"@working_folder@ || cannot_test "there is no working folder"
    started=$(date +%s)
#if uses_launcher
    # shellcheck disable=SC2086 # The launcher may come with options.
    timeout -k 5 "$time_limit" @port_holders@$launcher -n $ranks sh "$script" rank "$work" \
#else
    # shellcheck disable=SC2016 # The inner shell expands them.
    timeout -k 5 "$time_limit" @port_holders@sh -c 'for rank in $(seq 0 $1); do sh "$0" rank "$2" $rank & done; wait' \
        "$script" $((ranks - 1)) "$work" \
#end
        </dev/null >"$logs/launcher.log" 2>&1 &
    job=$!
#if decided_by
    # The other ranks may wait for these for ever.
    until @deciding_ranks_have_ended@ || ! kill -0 $job; do sleep 0.1; done 2>/dev/null
    kill $job 2>/dev/null
#end
    wait $job 2>/dev/null
    job_status=$? job='' seconds=$(($(date +%s) - started))
}

# The launcher starts this script once for each rank, which keeps each rank's output and status apart.
if [ "$1" = rank ]; then
    work=$2 rank=${3:-${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-$SLURM_PROCID}}}}
    own=$work/logs/rank-$rank && mkdir -p "$own"
    export REPRODUCER_RANK="$rank" REPRODUCER_LOGS="$work/logs"
#if needs_device
    # Each rank looks for itself, since the host that starts the job may have no device.
    if ! @device_finder@ >/dev/null 2>&1; then
        echo "reproducer: cannot run: no usable @device@ device was found" >"$own/stderr.log"
        exit 125
    fi
#end
    (exec_rank) >"$own/stdout.log" 2>"$own/stderr.log"
    status=$?
    echo $status >"$own/status"
    # The launcher must see a death by a signal as one.
    [ $status -gt 128 ] && [ $status -lt 160 ] && kill -s "$(kill -l $status)" $$
    exit $status
fi

here=$(cd "$(dirname "$0")" && pwd) && script=$here/$(basename "$0")
#if wants_own_shm

# The job gets a /dev/shm of its own, where the machine allows that.
for options in -m -rm; do
    [ -z "$HAS_OWN_SHM" ] && unshare $options mount -t tmpfs tmpfs /dev/shm 2>/dev/null &&
        HAS_OWN_SHM=yes exec unshare $options sh "$script"
done
#end

work=$(mktemp -d) && logs=$work/logs || exit 125
trap '[ -z "$job" ] || { kill $job && wait $job; }; [ -n "$KEEP" ] && echo "The logs are in $logs" || rm -rf "$work"' EXIT
trap 'exit 125' HUP INT TERM
export HOME="${HOME:-$work}" # Open MPI does not start without one.
# shellcheck disable=SC3045 # Every shell on Linux has it. A core file of each rank would take long to write.
[ -n "$KEEP" ] || ulimit -c 0
echo | grep -qP '' || cannot_test "grep does not know Perl's regular expressions"
#if wants_own_shm
[ -z "$HAS_OWN_SHM" ] || mount -t tmpfs @shm_options@tmpfs /dev/shm || cannot_test "/dev/shm could not be replaced"
#end
#if needs_own_shm
[ -n "$HAS_OWN_SHM" ] || cannot_test "a small /dev/shm takes unshare, and the right to make a mount namespace"
#end
#if breaks_link
[ -n "$LAUNCHER" ] || cannot_test "it takes two hosts and a link between them that breaks; README.md says how"
#end
#if uses_launcher

launcher=${LAUNCHER:-mpirun}
command -v "${launcher%% *}" >/dev/null || cannot_test "${launcher%% *} is not on the PATH"
if [ -z "$LAUNCHER" ] && mpirun --version 2>&1 | grep -q 'Open'; then
    # Open MPI must be told to run as root, on few cores, and without ssh.
    launcher="mpirun --allow-run-as-root --oversubscribe --bind-to none"
    export OMPI_MCA_plm_rsh_agent=false
fi
@launcher_options@
#end
#if uses_wrapper

# Not every wrapper gives the program a run path, and conda's call a compiler that may not be installed.
wrapper=$(command -v mpicc) && export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${wrapper%/*}/../lib"
if ! mpicc --version >/dev/null 2>&1; then
    export OMPI_CC=cc OMPI_CXX=c++ OMPI_FC=gfortran OSHMEM_CC=cc OSHMEM_CXX=c++ OSHMEM_FC=gfortran
    export MPICH_CC=cc MPICH_CXX=c++ MPICH_FC=gfortran
fi
#end
#if finds_libraries

# A library's headers and files are looked for beside the folders on the PATH, in case it is not the system's.
# shellcheck disable=SC2043
for library in @libraries@; do
    prefix=$(IFS=: && for bin in $PATH; do [ -e "$bin/../lib/$library" ] && echo "$bin/.." && break; done)
    [ -n "$prefix" ] && export CPATH="$prefix/include${CPATH:+:$CPATH}" \
        LIBRARY_PATH="$prefix/lib${LIBRARY_PATH:+:$LIBRARY_PATH}" \
        LD_LIBRARY_PATH="$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
#end

mkdir "$work/built" "$work/bin" && cd "$here" && cp -R -- @files@ "$work/built" || exit 125
mkdir -p "$work/built"@working_folder@ && cd "$work/built"@working_folder@ || exit 125
(set -e && build)
# shellcheck disable=SC2181 # In a condition, set -e would have no effect.
[ $? = 0 ] || cannot_test "the build failed"
export TMPDIR="$work"
#if same_output

export IS_CONTROL=yes
for run in control-1 control-2; do
    run_job
    [ "$job_status" = 0 ] || cannot_test "the run to compare the output with has failed"
    mv "$logs" "$work/$run"
done
unset IS_CONTROL
#end

for _ in $(seq "$attempts"); do
    run_job
    judge
done
#if on_hosts
[ -n "$LAUNCHER" ] || echo "This ran on one host, and the defect may need several; see README.md."
#end
echo "OK: the defect did not show in $attempts run(s)."
