#include "frontend/onnx/file_checks.h"

#include "support/error.h"
#include "support/limits.h"
#include "support/text.h"

#include <google/protobuf/io/coded_stream.h>

#include <map>
#include <set>

namespace dx {
namespace {

using google::protobuf::Message;

/// Calls `visit` for each `Part` at any depth of a message.
template <class Part>
void forEach(const Message &message, llvm::function_ref<void(const Part &)> visit) {
  if (const auto *part = google::protobuf::DynamicCastMessage<Part>(&message))
    visit(*part);
  const google::protobuf::Reflection &reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor *> fields;
  reflection.ListFields(message, &fields);
  for (const auto *field : fields) {
    if (!field->message_type())
      continue;
    if (!field->is_repeated())
      forEach(reflection.GetMessage(message, field), visit);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      forEach(reflection.GetRepeatedMessage(message, field, i), visit);
  }
}

class NodeCounter {
public:
  explicit NodeCounter(const onnx::ModelProto &model) {
    for (const onnx::FunctionProto &function : model.functions())
      functions_[{function.domain(), function.name(), function.overload()}] = {&function};
  }

  /// Stops at one more than the limit.
  int64_t count(const Message &body, int depth = 0) {
    // The inliner refuses calls that are deeper, and those that form a cycle.
    constexpr int deepest = 100;
    int64_t total = 0;
    forEach<onnx::NodeProto>(body, [&](const onnx::NodeProto &node) {
      auto found = functions_.find({node.domain(), node.op_type(), node.overload()});
      Function *called = found == functions_.end() || depth > deepest ? nullptr : &found->second;
      if (called && !std::exchange(called->isCounted, true))
        called->nodes = count(*called->body, depth + 1);
      total = std::min(total + (called ? std::max<int64_t>(called->nodes, 1) : 1), kMostNodes + 1);
    });
    return total;
  }

private:
  struct Function {
    const onnx::FunctionProto *body = nullptr;
    bool isCounted = false;
    int64_t nodes = 0;
  };
  std::map<std::array<std::string, 3>, Function> functions_;
};

bool liesIn(const Path &file, const Path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

} // namespace

bool isNestedTooDeeply(std::string_view bytes) {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t *>(bytes.data()),
      static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX)));
  stream.SetRecursionLimit(2000);
  return onnx::ModelProto().ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

void checkNodeCount(const onnx::ModelProto &model) {
  if (NodeCounter(model).count(model.graph()) > kMostNodes)
    throw Error(
        "the model is too large",
        std::format("with its functions inlined, it has more than {}", counted(kMostNodes, "node")),
        "split the model, or export its loops without unrolling them");
}

std::vector<Path> externalDataOf(const onnx::ModelProto &model, const Path &path) {
  std::set<std::string> locations;
  forEach<onnx::TensorProto>(model, [&](const onnx::TensorProto &tensor) {
    for (const onnx::StringStringEntryProto &entry : tensor.external_data())
      if (entry.key() == "location" && tensor.data_location() == onnx::TensorProto::EXTERNAL)
        locations.insert(entry.value());
  });
  Path folder = std::filesystem::absolute(path).parent_path();
  for (const std::string &location : locations) {
    Path written = Path(location).lexically_normal();
    std::error_code ignored;
    Path data = std::filesystem::weakly_canonical(folder / written, ignored);
    // A cache of downloads links both the model and its data to files in one other folder.
    bool isBeside = liesIn(data, std::filesystem::canonical(folder)) ||
                    data.parent_path() == std::filesystem::canonical(path).parent_path();
    if (!isBeside)
      throw Error("its external data lies outside the model's folder",
                  std::format("'{}' leads to '{}'", location, data.string()),
                  "save the model with its data beside it");
  }
  return {locations.begin(), locations.end()};
}

} // namespace dx
