name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  debian:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y git python3
      - uses: actions/checkout@v6
      - run: git config --global --add safe.directory "$PWD"
      # The slow stages run weekly, and on request.
      - run: .ci/run ${{ (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && 'full' || '' }}

  arm:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-15]
        python: ["3.10", "3.14", "3.14t"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # onnxruntime has no wheels for free-threaded Python on every system.
      - run: pip install ".[${{ endsWith(matrix.python, 't') && 'test-minimal' || 'test' }}]"
      - run: pytest
        env:
          # Any other skip fails. See tests/skips.py.
          ARMGEMM_TEST_EXPECTED_SKIPS: |
            could not import '(torch|cv2|PIL.Image|safetensors|skimage|_testcapi)'
            rapidocr is not installed
            not under wheels/cross-test
            ${{ endsWith(matrix.python, 't') && 'could not import .onnx' || '' }}
            ${{ startsWith(matrix.os, 'macos') && 'reads /proc|no affinity masks|the real sysctl' || '' }}
      - run: armgemm bench
