add_library(dx_options INTERFACE)
set(warnings -Wall -Wextra -Werror -Wno-missing-field-initializers
  # GCC sees overflows in LLVM's SmallVector that are not there.
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overread;-Wno-stringop-overflow>")
target_compile_options(dx_options INTERFACE "$<BUILD_INTERFACE:${warnings}>"
  -ffp-contract=off  # fused multiply-adds would make results depend on the CPU
  -ffunction-sections -fdata-sections)
target_compile_features(dx_options INTERFACE cxx_std_20)
target_link_options(dx_options INTERFACE LINKER:--gc-sections LINKER:--as-needed)
target_include_directories(dx_options INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
# Generated code is not ours to warn about.
target_include_directories(dx_options SYSTEM INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}> ${LLVM_INCLUDE_DIRS})

# Makes dx_<name> a part of the installed package, as dx_com::<name>.
function(dx_export name)
  set_target_properties(dx_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS dx_${name} EXPORT dx_com INCLUDES DESTINATION include/dx_com)
endfunction()
dx_export(options)

# dx_library(<name> SOURCES ... USES ... PRIVATE ...): the library dx_<name> of one folder.
function(dx_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES;PRIVATE" ${ARGN})
  add_library(dx_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(dx_${name} PUBLIC dx_options ${ARG_USES} PRIVATE ${ARG_PRIVATE})
  dx_export(${name})
endfunction()

# dx_tablegen(<name> <file.td> <output> <flags>...): generates a file that dx_<name> includes.
function(dx_tablegen name source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${path}
    COMMAND mlir-tblgen ${ARGN} -I ${PROJECT_SOURCE_DIR} -I ${MLIR_INCLUDE_DIRS}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${path} -d ${path}.d --write-if-changed
    DEPENDS ${source} DEPFILE ${path}.d)
  target_sources(dx_${name} PRIVATE ${path})
endfunction()

# dx_protos(<name> <file>...): the library dx_<name> of this folder's .proto files.
function(dx_protos name)
  list(TRANSFORM ARGN APPEND .proto OUTPUT_VARIABLE protos)
  list(TRANSFORM ARGN APPEND .pb.cc OUTPUT_VARIABLE sources)
  foreach(file IN LISTS ARGN)
    add_custom_command(OUTPUT ${file}.pb.cc ${file}.pb.h
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}
              ${CMAKE_CURRENT_SOURCE_DIR}/${file}.proto
      DEPENDS ${protos})
  endforeach()
  add_library(dx_${name} STATIC ${sources})
  target_include_directories(dx_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}>)
  target_link_libraries(dx_${name} PUBLIC protobuf::libprotobuf)
  dx_export(${name})
endfunction()
