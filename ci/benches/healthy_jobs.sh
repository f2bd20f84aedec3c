# shellcheck shell=bash
# Healthy jobs of collectives on virtual GPUs, while a busy loop runs for each core. Each job has a seed of its own, for
# its data, its sample of combinations and the order of its warps.
nccl_case=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../nccl-case")
# shellcheck source=ci/benches/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# healthy_jobs LIBRARY JOBS TOOLCHAIN TOOLCHAIN
healthy_jobs() {
    local library=$1 jobs=${SOAK_JOBS:-$2} toolchains=("${@:3}") seed toolchain algorithm protocol transport right crashed
    local protocols=(LL LL128 Simple) algorithms=(Ring Tree) transports=(P2P SHM Socket) ranks=(2 2 3 2 4)
    mkdir cases
    # The settings repeat after 180 jobs.
    for seed in $(seq "$jobs"); do
        toolchain=${toolchains[seed / 18 % 2]} algorithm=${algorithms[seed / 3 % 2]}
        protocol=${protocols[seed % 3]} transport=${transports[seed / 6 % 3]}
        # This release takes LL128 only between GPUs that reach each other.
        [[ $toolchain/$protocol != rccl-2.27*/LL128 ]] || transport=P2P
        # There its table rounds the bandwidth to zero, and so does not show its choice.
        [[ $toolchain/$algorithm/$protocol/$transport != rccl-2.13*/Tree/LL/Socket ]] || transport=SHM
        "$nccl_case" "$toolchain" "${ranks[seed % 5]}" "$algorithm" "$protocol" "$transport" "$seed" \
            "$((1 + seed % 64)) $((1000 + seed)) $((60000 + seed))" \
            'apart in_place unaligned unaligned_in_place' 2 >"cases/$seed.toml"
    done

    load_every_core
    "$rankle" run collectives:: --cases cases --evidence virtual --json --out "${SOAK_OUT:-$scratch}/${library,,}-collectives" \
        >results.jsonl 2>output || (($? == 1)) || { cat output >&2 && exit 2; }
    grep -E -A 3 '^ *(FAIL|INCONCLUSIVE)|records are in' output >&2

    right=$(jq -s 'map(select(.verdict == "pass" and .earlier_attempts[0] == null)) | length' results.jsonl)
    # docs/stacks/rccl.md has this defect, which strikes after all data has been checked.
    crashed=$(jq -s 'map(select(.toolchain == "rccl-2.13.4" and (.variant | startswith("socket")) and .outcome == "crash"
        and all(.findings[]; .call == "ncclCommDestroy"))) | length' results.jsonl)
    ((crashed == 0)) || figure "Those of RCCL 2.13.4 over sockets that crashed in ncclCommDestroy" "$crashed" '' 1
    figure "Healthy jobs of $library's collectives under load: right at the first attempt" \
        "$right of $jobs, with $(jq -s 'map(.notes.combinations) | add' results.jsonl) collectives" all "$right + $crashed == $jobs"
}
