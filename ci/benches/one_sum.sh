# shellcheck shell=bash
# The CPU time of a whole job in which two ranks of NCCL or RCCL sum floats once, on virtual GPUs with two channels.
# shellcheck source=ci/benches/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# cpu_of_sum cuda|rocm TOOLCHAIN COUNT: prints the median of the seconds that rankle and all its processes took.
cpu_of_sum() {
    cat >case.toml <<END
format = 1
name = "timed::allreduce"
toolchains = ["$2"]
device = { kind = "$1", only = "virtual" }
env = { NCCL_MAX_NCHANNELS = "2", NCCL_SOCKET_IFNAME = "lo" }

[workload]
kind = "nccl_collectives"
ccl = "${2%%-*}"
collectives = ["allreduce"]
types = ["float"]
operators = ["sum"]
layouts = ["apart"]
counts = [$3]
wait = "synchronize"
END
    local TIMEFORMAT='%U %S'
    for _ in {1..7}; do
        { time "$rankle" run timed:: --cases case.toml --require toolchain >output 2>&1; } 2>&1 || { cat output >&2 && exit 1; }
    done | awk '{ printf "%.2f\n", $1 + $2 }' >seconds || exit
    median seconds
}
