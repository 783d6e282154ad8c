# The report's scripts, in the order in which they are joined, and the plotting library they call.
set(DX_PAGE_SCRIPTS
  format.js elements.js terms.js tooltip.js table.js chart.js
  summary.js advice.js lanes.js timeline.js roofline.js placement.js layers.js main.js)

list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib/python3*/site-packages OUTPUT_VARIABLE patterns)
file(GLOB python_packages ${patterns} $ENV{CONDA_PREFIX}/lib/python3*/site-packages)
find_file(DX_PAGE_LIBRARY plotly.min.js PATHS ${python_packages}
  PATH_SUFFIXES plotly/package_data NO_DEFAULT_PATH REQUIRED)
