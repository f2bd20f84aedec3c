# The nightly matrix on a hosted runner: CPUs, virtual devices, images, and aarch64 under qemu-user.
name: nightly on CPUs

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-cpu

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
      - name: Prepare the machine
        run: |
          sudo apt-get update
          sudo apt-get install -y debian-archive-keyring gdb iproute2 jq llvm mmdebstrap podman qemu-user valgrind
          # Each job's sandbox is a user namespace.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Fetch the last nights
        uses: actions/cache/restore@v4
        with:
          path: nights
          key: nights-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nights-
      - run: |
          # If this night fails to start, the previous one must not be taken for it.
          rm -f nights/latest
          ci/nightly --out nights --require engine --require qemu --keep 3
      - name: Show the changes
        if: always()
        run: |
          [[ ! -e nights/latest/report.md ]] || cat nights/latest/report.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: nights
          key: nights-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: night
          path: nights/latest/
