#include "codegen/passes.h"
#include "codegen/schedule/nest.h"
#include "dialects/diagnostics.h"
#include "dialects/npu/types.h"
#include "targets/encoding.h"

using namespace mlir;

namespace dx {

static void addMemory(func::FuncOp function, proto::Program &program) {
  auto endOf = [](auto op, int64_t bytes) {
    return static_cast<int64_t>(op.getAddress().value()) + bytes;
  };
  int64_t end = 0;
  for (auto constant : function.getOps<atom::ConstantOp>())
    end = std::max(end, roundUp(endOf(constant, atom::bytesOf(constant)), kAlignment));
  std::string &constants = *program.mutable_constants();
  constants.resize(end);
  for (auto constant : function.getOps<atom::ConstantOp>())
    llvm::copy(npu::tensorOf(constant.getValue()).bytes(),
               &constants[constant.getAddress().value()]);
  for (auto alloc : function.getOps<atom::AllocOp>())
    if (!alloc.getCore())
      end = std::max(end, endOf(alloc, static_cast<int64_t>(alloc.getBytes())));
  program.set_dram_bytes(end);
}

static int64_t framesOf(func::FuncOp function) {
  auto frames = function->getAttrOfType<IntegerAttr>(atom::kFrames);
  return frames ? frames.getInt() : 1;
}

static void place(proto::Port &port, Value value) {
  auto view = value.getDefiningOp<atom::ViewOp>();
  port.set_address(view.asOperand(Slot::Input).address);
  auto buffer = view.getBuffer().getDefiningOp<atom::AllocOp>();
  if (int64_t frames = framesOf(view->getParentOfType<func::FuncOp>()); frames > 1 && buffer)
    port.set_frame_stride(static_cast<int64_t>(buffer.getBytes()) / frames);
}

static proto::HostGraph placedGraph(atom::HostOp op) {
  proto::HostGraph graph;
  if (!graph.ParseFromString(std::string_view(op.getGraph())))
    throw Error("its graph is not a HostGraph");
  auto view = op.getViews().begin();
  for (proto::Port &port :
       llvm::concat<proto::Port>(*graph.mutable_inputs(), *graph.mutable_outputs()))
    if (!port.on_host())
      place(port, *view++);
  return graph;
}

template <class Op>
static void addPorts(func::FuncOp function,
                     google::protobuf::RepeatedPtrField<proto::Port> &ports) {
  for (Op op : function.getOps<Op>()) {
    proto::Port port = npu::portOf(op.getTensor(), op.getPort());
    if (op.getView())
      place(port, op.getView());
    ports.Add(std::move(port));
  }
}

static proto::Layer layerAt(Location location) {
  proto::Layer layer;
  layer.set_source(sourceOf(location));
  for (const std::string &name : nodeNames(location))
    layer.add_nodes(name);
  // In a kernel that runs alone, each line is a layer.
  if (layer.nodes().empty() && !layer.source().empty())
    layer.add_nodes(layer.source());
  return layer;
}

proto::Program encodeProgram(func::FuncOp function, const Target &target) {
  proto::Program program;
  *program.mutable_target() = target;
  program.set_frames(framesOf(function));
  addMemory(function, program);
  addPorts<atom::InputOp>(function, *program.mutable_inputs());
  addPorts<atom::OutputOp>(function, *program.mutable_outputs());

  Encoder encoder(program);
  DenseMap<Location, uint32_t> layers;
  for (Operation &step : function.getOps()) {
    if (auto host = dyn_cast<atom::HostOp>(step))
      encoder.append(placedGraph(host));
    auto op = dyn_cast<atom::CommandOp>(step);
    if (!op)
      continue;
    auto [layer, added] = layers.try_emplace(op.getLoc(), layers.size());
    if (added)
      *program.add_layers() = layerAt(op.getLoc());
    if (auto macs = op->getAttrOfType<IntegerAttr>(atom::kMacs)) {
      proto::Layer &counted = *program.mutable_layers(static_cast<int>(layer->second));
      counted.set_macs(counted.macs() + macs.getInt());
    }
    atNode(op, [&] { encoder.append({op.getCommand(), layer->second}); });
  }
  return program;
}

} // namespace dx
