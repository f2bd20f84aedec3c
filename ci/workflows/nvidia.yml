name: nightly on NVIDIA GPUs

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  nvidia:
    uses: ./.github/workflows/hardware.yml
    with:
      label: nvidia
      arch: x86_64
      device: cuda
