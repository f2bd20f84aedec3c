name: nightly on Ascend NPUs

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  ascend:
    uses: ./.github/workflows/hardware.yml
    with:
      label: ascend
      arch: aarch64
      device: ascend
