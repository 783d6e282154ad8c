find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
# From the build environment, also when the module is for another Python.
find_path(NANOBIND_ROOT cmake/nanobind-config.cmake REQUIRED
          PATH_SUFFIXES lib/python3.11/site-packages/nanobind)
find_package(nanobind REQUIRED CONFIG PATHS ${NANOBIND_ROOT}/cmake NO_DEFAULT_PATH)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN dx_com
  native/compiling.cpp native/ir.cpp native/kernels.cpp native/layouts.cpp native/module.cpp
  native/programs.cpp)
target_link_libraries(_core PRIVATE dx_cli OpenMP::OpenMP_CXX)
# PyTorch and others bring their own LLVM, which must not meet ours.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

# With build/python on its path, Python imports the package from the checkout.
set(package ${CMAKE_CURRENT_BINARY_DIR}/dx_com)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} dx_com/*.py*)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source}
       SYMBOLIC)
endforeach()

install(TARGETS _core LIBRARY DESTINATION dx_com COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS dx_com dx-opt RUNTIME DESTINATION dx_com/bin COMPONENT wheel EXCLUDE_FROM_ALL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples/fashion DESTINATION dx_com/share/dx_com
        COMPONENT wheel EXCLUDE_FROM_ALL)
install(FILES dx_com_launcher.py DESTINATION . COMPONENT wheel EXCLUDE_FROM_ALL)
add_custom_target(wheel_contents DEPENDS _core tools)
