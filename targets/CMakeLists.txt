dx_protos(protos target program)

# The built-in targets are compiled in as text, and read as a user's file is.
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.textproto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
foreach(file IN LISTS files)
  file(READ ${file} text)
  string(APPEND entries "{\"${file}\", R\"pb(${text})pb\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_files.inc CONTENT "@entries@" @ONLY)

dx_library(targets
  SOURCES command.cpp command_rules.cpp cost.cpp encoding.cpp program.cpp register_map.cpp
          target.cpp text_format.cpp
  USES dx_support dx_protos)
