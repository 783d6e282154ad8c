#include "driver/kernel/op.h"

#include "dialects/npu/models.h"
#include "driver/kernel/builder.h"
#include "driver/kernel/program.h"
#include "quant/quantizer.h"
#include "simulator/simulator.h"
#include "support/error.h"

#include "mlir/IR/DialectInterface.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

struct Library : DialectInterface::Base<Library> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Library)
  Library(Dialect *dialect, Kernels kernels, Target target)
      : Base(dialect), kernels(std::move(kernels)), target(std::move(target)) {}

  static const Library &of(KernelOp op) {
    const auto *library = op->getDialect()->getRegisteredInterface<Library>();
    if (!library || !library->kernels.contains(op.getOp().str()))
      throw Error("its kernel is not there", "", "compile it from Python, with kernels=[...]");
    return *library;
  }

  Kernels kernels;
  Target target;
};

Evaluation evaluateReference(KernelOp op) {
  return [reference = Library::of(op).kernels.at(op.getOp().str()).reference,
          attributes = op.getSettings().str()](ArrayRef<Tensor> inputs, const Tensor &result) {
    Tensor computed = reference(inputs, attributes);
    if (computed.shape() != result.shape())
      throw Error(std::format("a kernel's reference gives {}, and gave {} before",
                              shapeText(computed.shape()), shapeText(result.shape())));
    result.assign(computed.cast(DType::F32));
  };
}

/// Runs its commands alone.
Evaluation evaluateCommands(KernelOp op) {
  OpBuilder builder(op.getContext());
  OwningOpRef<func::FuncOp> function =
      func::FuncOp::create(op.getLoc(), "kernel", builder.getFunctionType({}, {}));
  IRMapping copies;
  op.getCommands().cloneInto(&function->getBody(), copies);
  Target target;
  if (!target.ParseFromString(std::string_view(op.getTarget().value_or(""))))
    throw Error("its target is damaged");
  checkTarget(target);
  return [simulator = std::make_shared<Simulator>(programOfKernel(*function, target))](
             ArrayRef<Tensor> inputs, const Tensor &result) {
    result.assign(simulator->run(inputs)[0]);
  };
}

struct Evaluating : Evaluable::ExternalModel<Evaluating, KernelOp> {
  static Evaluation prepare(Operation *op) {
    return (isFloat(op->getResult(0)) ? evaluateReference : evaluateCommands)(cast<KernelOp>(op));
  }
};

KernelView viewOf(Value value) {
  Encoding encoding = Encoding::of(value);
  return {0,
          0,
          encoding.storage,
          Layout::rowMajor(shapeOf(value)),
          encoding.scale(0),
          encoding.zero(0)};
}

/// A kernel gets one scale for each tensor, and the bits that it asks for.
void storeFor(KernelOp op, int bits, Quantizer &quantizer) {
  DType storage = bits == 8 ? DType::U8 : DType::I16;
  for (OpOperand &operand : op->getOpOperands())
    if (quantizer.storedUniformly(operand, bits).storage != storage)
      quantizer.storeAs(operand, encodingFor(quantizer.meaningOf(operand.get()).range, bits));
  quantizer.setEncoding(op, encodingFor(knownRange(op), bits));
}

struct Quantizing : Quantizable::ExternalModel<Quantizing, KernelOp> {
  static void quantize(Operation *operation, Quantizer &quantizer) {
    auto op = cast<KernelOp>(operation);
    const Library &library = Library::of(op);
    const Kernel &kernel = library.kernels.at(op.getOp().str());
    storeFor(op, kernel.bits, quantizer);
    KernelBuilder builder(*op.getContext(), library.target);
    SmallVector<KernelView> inputs(llvm::map_range(op.getInputs(), viewOf));
    for (KernelView &input : inputs)
      input.buffer = builder.addInput(input.type, input.layout.shape());
    kernel.trace(builder, inputs, viewOf(op), op.getSettings().str());
    OwningOpRef<func::FuncOp> function = builder.finish();
    function->front().back().erase();
    op.getCommands().takeBody(function->getBody());
    op.setTarget(library.target.SerializeAsString());
  }
};

} // namespace

void registerKernelOp(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, NpuDialect *) {
    KernelOp::attachInterface<Evaluating, Quantizing>(*context);
  });
}

KernelSignatures signaturesOf(const Kernels &kernels) {
  KernelSignatures signatures;
  for (const auto &[op, kernel] : kernels)
    signatures[op] = {kernel.bits, [&reference = kernel.reference](ArrayRef<Dims> shapes,
                                                                   const std::string &attributes) {
                        std::vector<Tensor> ones;
                        for (const Dims &shape : shapes)
                          ones.push_back(Tensor::filled(DType::F32, shape, 1));
                        return reference(ones, attributes).shape();
                      }};
  return signatures;
}

void useKernels(MLIRContext &context, const Kernels &kernels, const Target &target) {
  context.loadDialect<atom::AtomDialect>();
  context.getOrLoadDialect<NpuDialect>()->addInterface<Library>(kernels, target);
}

} // namespace dx
