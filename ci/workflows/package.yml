# Builds the tarballs and the nextest archive. The self-hosted runners call it, and so need no Rust.
name: package

on:
  push:
    tags: ["v*"]
  workflow_dispatch:
  workflow_call:
    inputs:
      options:
        description: Options of ci/package
        type: string
        required: true

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      OPTIONS: ${{ inputs.options || '--tests' }}
    steps:
      - uses: actions/checkout@v4
      - if: contains(env.OPTIONS, '--tests')
        run: cargo install --locked --debug --root target/tools cargo-nextest@0.9.143
      - run: xargs ci/package --out dist <<<"$OPTIONS"
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: dist
          if-no-files-found: error
