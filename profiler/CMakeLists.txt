include(page/scripts.cmake)
list(TRANSFORM DX_PAGE_SCRIPTS PREPEND page/)
set(page page/report.html page/report.css ${DX_PAGE_SCRIPTS})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page} ${DX_PAGE_LIBRARY})

# The page is put together here, and compiled in as the text before its data and the text after.
file(READ page/report.html html)
file(READ page/report.css style)
file(READ ${DX_PAGE_LIBRARY} library)
foreach(file IN LISTS DX_PAGE_SCRIPTS)
  file(READ ${file} text)
  string(APPEND script "${text}\n")
endforeach()
string(REPLACE "{{data}}" ")page\",\nR\"page(" html "${html}")
foreach(part style script library)
  string(REPLACE "{{${part}}}" "${${part}}" html "${html}")
endforeach()
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@html@)page\"" @ONLY)

dx_library(profiler
  SOURCES advice.cpp counters.cpp critical_path.cpp diff.cpp json.cpp profile.cpp report.cpp run.cpp
          trace.cpp
          rules/costly_int16.cpp rules/dram_ports.cpp rules/dram_spills.cpp rules/dram_weights.cpp
          rules/host_ops.cpp rules/idle_cores.cpp rules/no_bound.cpp rules/partial_bursts.cpp
          rules/register_writes.cpp rules/vector_bound.cpp rules/wasted_array.cpp
  USES dx_simulator)
