name: Desktop bundles
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python packaging/build.py
      - run: dist/Screening/screening doctor
      # An artifact on its own would lose the permission to execute.
      - run: tar -czf Screening.tar.gz -C dist Screening
      - uses: actions/upload-artifact@v4
        with:
          name: Screening-${{ runner.os }}
          path: Screening.tar.gz
