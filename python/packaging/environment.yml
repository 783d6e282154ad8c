# What making a wheel needs, beside the build environment. `./dev package` sets Python's version.
channels: [conda-forge]
dependencies:
  - python=3.11
  - scikit-build-core=1
  - auditwheel=6
  - patchelf
  - wheel
