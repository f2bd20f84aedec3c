name: nightly on AMD GPUs

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  amd:
    uses: ./.github/workflows/hardware.yml
    with:
      label: amd
      arch: x86_64
      device: rocm
