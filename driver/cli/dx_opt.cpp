#include "driver/context.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  dx::registerPasses();
  mlir::registerCSEPass();
  mlir::registerCanonicalizerPass();
  mlir::DialectRegistry registry = dx::makeRegistry();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs the passes of dx_com on MLIR\n", registry));
}
