include "mlir/Pass/PassBase.td"

def TargetOption
    : Option<"target", "target", "std::string", "\"m1\"", "A built-in target's name, or a file">;

def NpuToAtom : Pass<"npu-to-atom", "::mlir::func::FuncOp"> {
  let summary = "Schedules an integer function as hardware commands";
  let description = [{
    Each op with its output stage becomes a layer. Views cost nothing, and the parts of a
    concatenation are written in place. The layers are cut into tiles, which are given a core, an
    order and addresses in SRAM. docs/scheduling.md describes how.
  }];
  let options = [TargetOption,
    Option<"throughput", "throughput", "bool", "false", "Runs a frame on each core">,
    Option<"greedy", "greedy", "bool", "false", "Groups layers without a search">];
  let dependentDialects = ["::dx::atom::AtomDialect"];
}

def Allocate : Pass<"atom-allocate", "::mlir::func::FuncOp"> {
  let summary = "Gives buffers addresses, by their lifetimes";
  let description = [{
    In SRAM either all have one already, from the scheduler, or none has. Buffers that one load
    fills get one address.
  }];
  let options = [TargetOption];
}

def Synchronize : Pass<"atom-synchronize", "::mlir::func::FuncOp"> {
  let summary = "Adds the semaphores that keep the order of commands that share memory";
  let description = [{
    A command waits only for what it cannot already know to be finished. Each
    semaphore joins one engine to one other, so its nth wait meets its nth signal. Where a core has too few for that, as
    with many cores, the store engines pass the signals on.
  }];
}
