dx_library(dialects
  SOURCES atom/dialect.cpp atom/ops.cpp diagnostics.cpp npu/annotations.cpp npu/builder.cpp npu/dialect.cpp npu/ops.cpp npu/parts.cpp
          npu/shuffles.cpp npu/types.cpp npu/verifiers.cpp
  USES dx_targets MLIRFuncDialect MLIRIR MLIRPass MLIRQuantDialect)

# Generates <dialect>/<part>.h.inc and .cpp.inc with mlir-tblgen's -gen-<generator>-decls and -defs.
function(generate dialect part source generator)
  dx_tablegen(dialects ${dialect}/${source} ${dialect}/${part}.h.inc -gen-${generator}-decls ${ARGN})
  dx_tablegen(dialects ${dialect}/${source} ${dialect}/${part}.cpp.inc -gen-${generator}-defs ${ARGN})
endfunction()

foreach(dialect npu atom)
  generate(${dialect} dialect ops.td dialect -dialect=${dialect})
  generate(${dialect} attributes ops.td attrdef -attrdefs-dialect=${dialect})
  generate(${dialect} ops ops.td op)
endforeach()
generate(npu interfaces interfaces.td op-interface)
generate(atom interfaces ops.td op-interface)
generate(atom types ops.td typedef -typedefs-dialect=atom)
