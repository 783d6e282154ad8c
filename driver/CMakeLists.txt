dx_library(driver
  SOURCES agreement.cpp compile.cpp config.cpp context.cpp inspect.cpp pipeline.cpp simulate.cpp validate.cpp
          mixed_precision.cpp quantization.cpp recipe.cpp self_check.cpp stages.cpp
          config_file.cpp config_ppu.cpp presets.cpp source.cpp
          detection_check.cpp gates.cpp layer_errors.cpp profile.cpp what_if.cpp
  USES dx_codegen dx_frontend dx_profiler dx_quant
  PRIVATE MLIRBytecodeWriter MLIRParser)

add_executable(dx_com cli/arguments.cpp cli/commands.cpp cli/libm.cpp cli/main.cpp
               cli/profile.cpp cli/progress.cpp cli/report.cpp cli/validate.cpp)
target_link_libraries(dx_com PRIVATE dx_driver gflags indicators::indicators)
target_compile_definitions(dx_com PRIVATE DX_VERSION="${PROJECT_VERSION}")
add_custom_command(TARGET dx_com POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink dx_com $<TARGET_FILE_DIR:dx_com>/dxcom)

add_executable(dx-opt cli/dx_opt.cpp)
target_link_libraries(dx-opt PRIVATE dx_driver MLIROptLib)

add_custom_target(tools DEPENDS dx_com dx-opt)
