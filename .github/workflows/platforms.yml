# Builds the wheel and runs the tests on each system. `.ci/run` has the full checks, for Linux.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        # The adapters are lavapipe, a virtual Metal device and WARP.
        os: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    env:
      CARGO_INCREMENTAL: "0"
      OMP_NUM_THREADS: "1"
    steps:
      - name: Keep line ends as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Install lavapipe
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y libvulkan1 mesa-vulkan-drivers

      - name: Build the wheel
        run: pip install maturin && maturin build --release --locked -m python/Cargo.toml -o wheels
      - uses: actions/upload-artifact@v5
        with:
          name: wheel-${{ matrix.os }}
          path: wheels/*.whl

      - name: Test on the interpreter, with its checks
        run: cargo test --locked
        env:
          TILEWRIGHT_DEVICE: check
      - name: Test on the adapter
        run: |
          cargo run --locked --bin tilewright -- devices
          cargo test --locked --test suite -- --skip golden:: && cargo test --locked --test suite golden::results_match_pytorch
        env:
          TILEWRIGHT_DEVICE: gpu
      - name: Test the wheel
        run: |
          pip install wheels/*.whl numpy pytest 'torch==2.11.*' 'torchvision==0.26.*' \
            accelerate matplotlib onnx onnxruntime onnxruntime-ep-webgpu peft pillow safetensors scipy timm transformers
          pytest -q python/tests -m 'not hub'
        env:
          TILEWRIGHT_DEVICE: gpu
