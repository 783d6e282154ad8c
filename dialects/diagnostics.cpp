#include "dialects/diagnostics.h"

#include "dialects/faults.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Diagnostics.h"

using namespace mlir;

namespace dx {

Location nodeLocation(MLIRContext *context, StringRef name, StringRef type) {
  return NameLoc::get(StringAttr::get(context, name), NameLoc::get(StringAttr::get(context, type)));
}

static SmallVector<NameLoc> nodesOf(Location location) {
  SmallVector<NameLoc> nodes;
  location->walk([&](Location part) {
    if (auto node = dyn_cast<NameLoc>(part); node && isa<NameLoc>(node.getChildLoc()))
      nodes.push_back(node);
    return WalkResult::advance();
  });
  return nodes;
}

std::vector<std::string> nodeNames(Location location) {
  std::vector<std::string> names;
  for (NameLoc node : nodesOf(location))
    names.push_back(node.getName().str());
  return names;
}

Location sourceLocation(MLIRContext *context, StringRef file, int line) {
  return NameLoc::get(StringAttr::get(context, file + ":" + Twine(line)),
                      FileLineColLoc::get(context, file, line, 0));
}

std::string sourceOf(Location location) {
  std::string source;
  location->walk([&](Location part) {
    if (auto named = dyn_cast<NameLoc>(part); named && isa<FileLineColLoc>(named.getChildLoc()))
      source = named.getName().str();
    return WalkResult::advance();
  });
  return source;
}

std::string describeNode(Location location) {
  SmallVector<NameLoc> nodes = nodesOf(location);
  if (nodes.empty())
    return "";
  return std::format("node '{}' ({})", nodes[0].getName().str(),
                     cast<NameLoc>(nodes[0].getChildLoc()).getName().str());
}

std::string describeOp(Operation *op) {
  std::string node = describeNode(op->getLoc());
  std::string source = sourceOf(op->getLoc());
  return !source.empty() ? source : !node.empty() ? node : op->getName().getStringRef().str();
}

LogicalResult reportingErrors(Operation *op, function_ref<void()> body) {
  try {
    body();
    return success();
  } catch (const std::bad_alloc &) {
    return emitError(
        op->getLoc(),
        Error("out of memory", "", "use fewer --threads, or a machine with more").what());
  } catch (const Error &error) {
    return emitError(op->getLoc(), error.what());
  } catch (const std::exception &error) {
    return emitError(op->getLoc(), std::format("{}: {}", kInternalFault, error.what()));
  }
}

} // namespace dx
