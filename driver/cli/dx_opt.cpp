#include "driver/context.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  dx::registerPasses();
  mlir::DialectRegistry registry = dx::makeRegistry();
  // The passes have their own thread pool, and share a module's blobs.
  std::string oneThread = "--mlir-disable-threading";
  std::vector<char *> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, oneThread.data());
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc + 1, arguments.data(),
                                                  "Runs the passes of dx_com on MLIR\n", registry));
}
