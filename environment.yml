# What building needs. The linters and the Python test tools are in tests/environment.yml.
channels: [conda-forge]
dependencies:
  - gxx_linux-64=14
  # The oldest glibc that the binaries, and so the wheel, run on.
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja
  - ccache
  - mold
  - mlir=21.1.8
  - llvmdev=21.1.8
  - llvm-tools=21.1.8
  - libxml2-devel
  - zlib
  - zstd
  - libonnx=1.22.0
  - onnxruntime-cpp=1.24.2=*cpu*
  - libprotobuf=7.35.1
  - eigen=5
  - gflags=2.3
  - gtest=1.18
  - benchmark
  - onednn=3.13
  - libhwy=1.4
  - libopencv=5.0
  # OpenCV links a BLAS that dx_com never calls. OpenBLAS would start threads that spin at launch.
  - libblas=*=*netlib
  - libzip
  - nlohmann_json
  - indicators
  # For plotly.min.js, which goes into the profiler's report.
  - plotly=7
  - python=3.11
  - nanobind=2
