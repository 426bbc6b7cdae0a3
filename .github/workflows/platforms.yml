name: Platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install '.[examples]' mpmath pyinstaller pytest pytest-xdist
      - run: python -m oars doctor
      - run: python -m oars examples/fit_spectrum.py
      - run: python -m oars examples/digits_cnn.py
      - run: >-
          python -m pytest --quiet --numprocesses auto tests/engine tests/data/test_spawning.py
          tests/utils/test_open_files.py tests/cli/test_switch.py
      - run: python -m pytest --quiet tests/compat/test_frozen.py
