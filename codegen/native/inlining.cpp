#include "codegen/native/inlining.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace dx {

void inlineKernel(OpBuilder &builder, npu::KernelOp kernel, ValueRange ports, bool isFirstFrame) {
  Block &commands = kernel.getCommands().front();
  // By the kernel's own buffer, where it lies in the model.
  DenseMap<Value, atom::ViewOp> places;
  for (Operation &op : commands)
    if (isa<atom::InputOp, atom::OutputOp>(op)) {
      auto place = ports[places.size()].getDefiningOp<atom::ViewOp>();
      places[op.getOperand(0).getDefiningOp<atom::ViewOp>().getBuffer()] = place;
    }

  IRMapping copies;
  for (auto [buffer, place] : places)
    copies.map(buffer, place.getBuffer());
  for (Operation &op : commands) {
    if (isa<atom::InputOp, atom::OutputOp>(op) ||
        (isa<atom::AllocOp>(op) && places.contains(op.getResult(0))))
      continue;
    Operation *copy = builder.clone(op, copies);
    copy->setLoc(builder.getFusedLoc({kernel.getLoc(), op.getLoc()}));
    if (auto view = dyn_cast<atom::ViewOp>(op); view && places.contains(view.getBuffer()))
      cast<atom::ViewOp>(copy).setOffset(view.getOffset() + places[view.getBuffer()].getOffset());
    if (!isFirstFrame)
      copy->removeDiscardableAttr(atom::kMacs);
  }
}

} // namespace dx
