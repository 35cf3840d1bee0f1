name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: pypa/cibuildwheel@v4.4.0
      - if: matrix.os == 'ubuntu-24.04-arm'
        run: wheels/check wheelhouse/*-abi3-manylinux*.whl
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  # The Arm runners have recent cores. An emulated Cortex-A53 traps what a Raspberry Pi 3 lacks.
  emulated:
    strategy:
      fail-fast: false
      matrix:
        build: [cp311-manylinux_aarch64, cp311-musllinux_aarch64]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: docker/setup-qemu-action@v3
        with:
          platforms: arm64
      - uses: pypa/cibuildwheel@v4.4.0
        with:
          only: ${{ matrix.build }}
        env:
          QEMU_CPU: cortex-a53
          ARMGEMM_TEST_EMULATED_CPU: cortex-a53
          CIBW_TEST_EXTRAS: test-minimal # onnxruntime crashes on the host's /proc/cpuinfo
      - uses: actions/upload-artifact@v6
        with:
          name: emulated-${{ matrix.build }}
          path: wheelhouse/*.whl

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pipx run build --sdist
      - run: pip install dist/*.tar.gz && armgemm selftest
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist/*.tar.gz
