# The nightly matrix on a self-hosted runner with real devices. nvidia.yml, amd.yml and ascend.yml call it.
# The runner needs git and, for the vendors' images, a container engine. It needs no compiler.
name: nightly on hardware

on:
  workflow_call:
    inputs:
      label:
        description: The runner's label
        type: string
        required: true
      arch:
        description: x86_64 or aarch64
        type: string
        default: x86_64
      device:
        description: cuda, rocm or ascend
        type: string
        required: true

permissions:
  contents: read

jobs:
  package:
    uses: ./.github/workflows/package.yml
    with:
      options: --arch ${{ inputs.arch }}

  nightly:
    needs: package
    runs-on: [self-hosted, linux, "${{ inputs.label }}"]
    concurrency: nightly-${{ inputs.label }}
    timeout-minutes: 600
    env:
      DEVICE: ${{ inputs.device }}
      RANKLE_EVIDENCE: hardware
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: package
          path: package
      - run: tar -xf package/rankle-*.tar.gz --strip-components 1 -C package
      # The nights are outside the checkout, which each run cleans.
      - run: |
          suites=$(ci/suites package/bin/rankle hardware="$DEVICE" ':: ')
          read -ra cases <<<"$suites::"
          # If this night fails to start, the previous one must not be taken for it.
          rm -f ~/"rankle-nights/$DEVICE/latest"
          ln -s ~/"rankle-nights/$DEVICE/latest" night
          ci/nightly --rankle package/bin/rankle --out ~/"rankle-nights/$DEVICE" --keep 14 --require "$DEVICE" "${cases[@]}"
      - if: always()
        run: '[[ ! -e night/report.md ]] || cat night/report.md >>"$GITHUB_STEP_SUMMARY"'
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: night
          path: night/
