# What testing and linting need, beside the build environment.
channels: [conda-forge]
dependencies:
  - clang-tools=21.1.8
  - clang-21=21.1.8
  - compiler-rt=21.1.8
  - llvm-openmp=21.1.8
  - lit
  - python=3.11
  - numpy
  - onnx=1.22.0
  - onnxruntime=1.24.2=*cpu*
  - pillow
  - pytest
  - pytest-xdist
  - ruff
  - mypy
  # The browser that opens the profiler's report, and the libraries that its package leaves out.
  - firefox
  - geckodriver
  - selenium>=4.51
  - gtk3
  - alsa-lib
  - dbus
