name: Tests

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  platform:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-latest]
        python: ["3.11", "3.15"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python start.py demo --auto
      # Tests marked `real` need the programs that .ci/run installs, and in CI they fail without them.
      - run: python start.py test --slow -m "not real"

  everything:
    name: Lint, types and real programs, on Debian
    runs-on: ubuntu-latest
    timeout-minutes: 40
    container:
      image: python:3.11-bookworm
      # Tests wait for orphaned processes to end, so something has to reap them.
      options: --init --shm-size 1g
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: bash .ci/run
