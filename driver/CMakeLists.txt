# The cache's keys hold a hash of the compiler, so that no change to it meets an old entry.
set(patterns cmake/* support/* kernels/* targets/* runtime/* simulator/* dialects/* interpreter/*
             frontend/* quant/* codegen/* driver/*)
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
list(APPEND sources ${PROJECT_SOURCE_DIR}/environment.yml)
list(JOIN sources "\n" lines)
file(CONFIGURE OUTPUT sources.txt CONTENT "${lines}")
add_custom_command(OUTPUT compiler_hash.cpp
  COMMAND ${CMAKE_COMMAND} -DLIST=sources.txt -DOUTPUT=compiler_hash.cpp
          "-DSETTINGS=${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_SYSTEM_PROCESSOR} $<CONFIG>"
          -P ${PROJECT_SOURCE_DIR}/cmake/hash_sources.cmake
  DEPENDS ${sources} ${CMAKE_CURRENT_BINARY_DIR}/sources.txt VERBATIM)

dx_library(driver
  SOURCES agreement.cpp cache.cpp compile.cpp compile_cache.cpp compiler_hash.cpp config.cpp
          config_file.cpp config_ppu.cpp context.cpp detection_check.cpp gates.cpp inspect.cpp ir.cpp
          kernel/builder.cpp kernel/op.cpp kernel/program.cpp kernel/stage.cpp
          layer_errors.cpp mixed_precision.cpp pipeline.cpp presets.cpp profile.cpp quantization.cpp
          recipe.cpp runner.cpp self_check.cpp simulate.cpp source.cpp stages.cpp validate.cpp
          what_if.cpp
  USES dx_codegen dx_frontend dx_profiler dx_quant
  PRIVATE MLIRBytecodeWriter MLIRParser)

# Apart from main, since the Python package reads its options and words its reports with them.
dx_library(cli
  SOURCES cli/arguments.cpp cli/command_line.cpp cli/commands.cpp cli/compile.cpp cli/demo.cpp
          cli/libm.cpp cli/profile.cpp cli/progress.cpp cli/report.cpp cli/validate.cpp
  USES dx_driver gflags
  PRIVATE indicators::indicators)
target_compile_definitions(dx_cli PUBLIC DX_VERSION="${PROJECT_VERSION}")

add_executable(dx_com cli/main.cpp)
target_link_libraries(dx_com PRIVATE dx_cli)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${PROJECT_BINARY_DIR}/share/dx_com)
file(CREATE_LINK dx_com ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dxcom SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples/fashion ${PROJECT_BINARY_DIR}/share/dx_com/fashion
     SYMBOLIC)

add_executable(dx-opt cli/dx_opt.cpp)
target_link_libraries(dx-opt PRIVATE dx_driver MLIROptLib)

add_custom_target(tools DEPENDS dx_com dx-opt)
