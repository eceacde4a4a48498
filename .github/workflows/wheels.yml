name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: pipx run cibuildwheel==4.4.0 --output-dir dist
        env:
          # One wheel serves Python 3.11 and all later ones.
          CIBW_BUILD: cp311-manylinux_* cp311-macosx_*
          CIBW_ARCHS: native
          # A build succeeds without the extension, so this makes sure that the wheel has a working one.
          CIBW_TEST_REQUIRES: pytest
          CIBW_TEST_COMMAND: >-
            python -c "import afterdelete.connectors.fast_path._kernels" &&
            pytest --noconftest {project}/tests/auditor/matching/test_fast_path.py
            {project}/tests/auditor/matching/test_first_pass.py
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error
