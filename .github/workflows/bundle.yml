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
        os: [ubuntu-24.04, macos-latest, windows-latest]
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
      - run: python packaging/check.py dist/Screening/screening
      # An artifact on its own would lose the permission to execute.
      - run: tar -czf Screening.tar.gz -C dist Screening
      - uses: actions/upload-artifact@v4
        with:
          name: Screening-${{ runner.os }}
          path: Screening.tar.gz
  pins:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        platform: [x86_64-manylinux_2_28, aarch64-manylinux_2_28, aarch64-apple-darwin, x86_64-pc-windows-msvc]
        python: ["3.11", "3.12", "3.13", "3.14"]
    env:
      MACOSX_DEPLOYMENT_TARGET: "14.0"
    steps:
      - uses: actions/checkout@v4
      - run: >
          pipx run uv pip compile pyproject.toml --all-extras -c constraints.txt --only-binary :all: --no-binary grad-cam
          --python-platform ${{ matrix.platform }} --python-version ${{ matrix.python }}
