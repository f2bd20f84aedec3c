# shellcheck shell=bash
# Healthy jobs of collectives on virtual GPUs, while a busy loop runs for each core. Each job has a seed of its own, for
# its data, its sample of combinations and the order of its warps.
nccl_case=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../nccl-case")
# shellcheck source=ci/benches/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# healthy_jobs LIBRARY JOBS TOOLCHAIN TOOLCHAIN
healthy_jobs() {
    local library=$1 jobs=${SOAK_JOBS:-$2} toolchains=("${@:3}") seed right
    local protocols=(LL LL128 Simple) algorithms=(Ring Tree) transports=(P2P SHM Socket) ranks=(2 2 3 2 4)
    mkdir cases
    # The settings repeat after 180 jobs.
    for seed in $(seq "$jobs"); do
        "$nccl_case" "${toolchains[seed / 18 % 2]}" "${ranks[seed % 5]}" "${algorithms[seed / 3 % 2]}" "${protocols[seed % 3]}" \
            "${transports[seed / 6 % 3]}" "$seed" "$((1 + seed % 64)) $((1000 + seed)) $((60000 + seed))" \
            'apart in_place unaligned unaligned_in_place' 2 >"cases/$seed.toml"
    done

    load_every_core
    "$rankle" run collectives:: --cases cases --evidence virtual --json --out "${SOAK_OUT:-$scratch}/${library,,}-collectives" \
        >results.jsonl 2>output || (($? == 1)) || { cat output >&2 && exit 2; }
    grep -E -A 3 '^ *(FAIL|INCONCLUSIVE)|records are in' output >&2

    right=$(jq -s 'map(select(.verdict == "pass" and .earlier_attempts[0] == null)) | length' results.jsonl)
    figure "Healthy jobs of $library's collectives under load: right at the first attempt" \
        "$right of $jobs, with $(jq -s 'map(.notes.combinations) | add' results.jsonl) collectives" all "$right == $jobs"
}
