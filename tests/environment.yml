# What testing and linting need, beside the build environment.
channels: [conda-forge]
dependencies:
  - clang-tools=22.1
  - clang-22=22.1
  - compiler-rt=22.1
  - llvm-openmp=22.1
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
  # What the Python package works with, if it is there.
  - pytorch-cpu
  - torchvision
  - distributed
  - loky
  - plotly=7
  - xlsxwriter
  - openpyxl
  # The browser that opens the profiler's report, and the libraries that its package leaves out.
  - firefox
  - geckodriver
  - selenium>=4.51
  - gtk3
  - alsa-lib
  - dbus
  # conda-forge's is too old for PyTorch's exporter.
  - pip
  - pip: [onnxscript==0.7.*]
