#include "frontend/qdq/opsets.h"

#include "support/error.h"

#include <onnx/checker.h>
#include <onnx/version_converter/convert.h>

namespace dx::qdq {

/// An older version of the op may not know an attribute, and acts as its default says.
static void dropDefaults(onnx::NodeProto &node, int opset) {
  const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
  if (!schema || !isStandardDomain(node.domain()))
    return;
  auto isDefault = [&](const onnx::AttributeProto &attribute) {
    auto found = schema->attributes().find(attribute.name());
    return found != schema->attributes().end() &&
           found->second.default_value.SerializeAsString() == attribute.SerializeAsString();
  };
  auto &attributes = *node.mutable_attribute();
  attributes.erase(llvm::remove_if(attributes, isDefault), attributes.end());
}

/// The same nodes under an older opset from 13 on, if they are valid there. Since then most ops
/// have only gained types and attributes, and ONNX's converter cannot take even a Mul back.
static std::optional<onnx::ModelProto> relabelled(const OnnxModel &model, int opset) {
  onnx::ModelProto result = model.proto;
  for (onnx::NodeProto &node : *result.mutable_graph()->mutable_node()) {
    // This one's default has changed.
    if (node.op_type() == "RoiAlign")
      return std::nullopt;
    dropDefaults(node, model.opset());
  }
  for (onnx::OperatorSetIdProto &entry : *result.mutable_opset_import())
    if (isStandardDomain(entry.domain()))
      entry.set_version(opset);
  try {
    // The checker wants types for outputs, and a host graph's have none.
    onnx::ModelProto checked = result;
    checked.mutable_graph()->clear_output();
    onnx::checker::check_model(checked, /*full_check=*/true);
  } catch (const std::exception &) {
    return std::nullopt;
  }
  return result;
}

onnx::ModelProto inOpset(OnnxModel model, int opset) {
  if (model.opset() == opset || model.opset() == 0)
    return std::move(model.proto);
  if (auto same = model.opset() > opset ? relabelled(model, opset) : std::nullopt)
    return std::move(*same);
  try {
    return onnx::version_conversion::ConvertVersion(model.proto, opset);
  } catch (const std::exception &error) {
    // ONNX's own message starts with a place in its sources.
    llvm::StringRef reason = error.what();
    reason = reason.contains("failed: ") ? reason.split("failed: ").second : reason;
    throw Error(std::format("cannot export the host's nodes from here on at opset {}", opset),
                std::format("they have opset {}, and ONNX's converter says: {}", model.opset(),
                            reason.str()),
                std::format("export the model at opset {}, leave out --qdq_profile, or stop before "
                            "those nodes with --compile_output_nodes",
                            opset));
  }
}

} // namespace dx::qdq
