include "mlir/Pass/PassBase.td"

def TargetOption
    : Option<"target", "target", "std::string", "\"m1\"", "A built-in target's name, or a file">;

def NpuToAtom : Pass<"npu-to-atom", "::mlir::func::FuncOp"> {
  let summary = "Tiles an integer function into hardware commands";
  let description = [{
    Each layer, an op with its output stage, goes from DRAM to DRAM in tiles that
    are shared among the cores. An operand that changes from tile to tile has two
    buffers, so that its DMA overlaps the arithmetic. Views cost nothing, and the
    parts of a concatenation are written in place.
  }];
  let options = [TargetOption];
  let dependentDialects = ["::dx::atom::AtomDialect"];
}

def Allocate : Pass<"atom-allocate", "::mlir::func::FuncOp"> {
  let summary = "Gives buffers addresses, by their lifetimes";
  let options = [TargetOption];
}

def Synchronize : Pass<"atom-synchronize", "::mlir::func::FuncOp"> {
  let summary = "Adds the semaphores that keep the order of commands that share memory";
  let description = [{
    A command waits only for what it cannot already know to be finished. Each
    semaphore joins one engine to one other, so its nth wait meets its nth signal.
  }];
}
