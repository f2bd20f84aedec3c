# shellcheck shell=bash
# What the measurements share. Each takes RANKLE and SCRATCH_DIR, and prints its figures with `figure`.
set -euo pipefail
export LC_ALL=C

rankle=$(realpath "${1:?usage: $0 RANKLE SCRATCH_DIR}")
programs=$(realpath "$(dirname "${BASH_SOURCE[0]}")/programs")
scratch=$(realpath "$(mktemp -d -p "${2:?usage: $0 RANKLE SCRATCH_DIR}")")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# shellcheck disable=SC2034 # The measurements use it.
mpis=(openmpi-5.0.11 mpich-5.0.2)

calculate() { awk "BEGIN { printf \"%.${2:-1}f\", $1 }"; }

# figure NAME VALUE TARGET CONDITION: prints one figure. CONDITION is an awk expression.
figure() { printf '%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "$(awk "BEGIN { print ($4) ? \"met\" : \"missed\" }")"; }

median() { sort -g "$1" | awk '{ values[NR] = $1 } END { print values[int((NR + 1) / 2)] }'; }

# timed FILE COMMAND...: adds its milliseconds to FILE. It must succeed.
timed() {
    local start=${EPOCHREALTIME/./}
    "${@:2}" >output 2>&1 || { tail -n 40 output >&2 && return 1; }
    calculate "(${EPOCHREALTIME/./} - $start) / 1000" 3 >>"$1"
    echo >>"$1"
}

# Starts a busy loop for each core, which ends with the script.
load_every_core() {
    for _ in $(seq "$(nproc)"); do
        # A session of its own gives each busy loop the share of the CPU that a job gets.
        setsid setpriv --pdeathsig KILL sh -c 'while :; do :; done' &
        loops+=($!)
    done
    trap 'kill "${loops[@]}"; rm -rf "$scratch"' EXIT
}

# use_mpi TOOLCHAIN PROGRAM: compiles ./PROGRAM, and sets `launcher` to the command line that rankle would use for two
# ranks. Other tools get the same settings, so that only the harnesses differ.
use_mpi() {
    "$rankle" toolchain install "$1" >&2
    local prefix
    prefix=$("$rankle" toolchain list --json | jq -r --arg name "$1" 'select(.toolchain == $name) | .roots[0]')
    OMPI_CC=cc MPICH_CC=cc "$prefix/bin/mpicc" -O2 "$programs/$2.c" -o "$2"
    # The command is not an MPI program, so the verdict is inconclusive.
    "$rankle" exec -n 2 --toolchain "$1" --json -- true >result.json || grep -q "no MPI call" result.json
    local record
    record=$(jq -r .record result.json)/record.json
    mapfile -t launcher < <(jq -r '"env", (.env | to_entries[] | "\(.key)=\(.value)"), .command[:-3][]' "$record")
    launcher=("${launcher[0]}" "PATH=$prefix/bin:$PATH" "LD_LIBRARY_PATH=$prefix/lib" "${launcher[@]:1}")
}
