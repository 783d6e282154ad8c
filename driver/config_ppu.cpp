#include "driver/config_ppu.h"

#include "runtime/spelling.h"

#include <set>

namespace dx {
namespace {

using Layers = std::vector<Ppu::Layer>;

/// A record has one byte for its anchor.
constexpr int64_t kMostAnchors = 256;

Layers readAnchoredLayers(Section &ppu, std::vector<std::string> &ignored) {
  ConfigJson heads = ppu.takeJson("layer");
  if (!heads.is_object() || heads.empty())
    ppu.refuse("layer", heads, R"(each head's Conv node, as in {"Conv_245": {"num_anchors": 3}})");
  Layers layers;
  for (const auto &entry : heads.items()) {
    Section head(entry.value(), "ppu.layer." + entry.key());
    layers.push_back({.boxes = entry.key(), .anchors = head.count("num_anchors")});
    if (layers.back().anchors > kMostAnchors)
      head.refuse("num_anchors", layers.back().anchors, std::format("at most {}", kMostAnchors));
    llvm::append_range(ignored, head.rest());
  }
  return layers;
}

Layers readAnchorFreeLayers(Section &ppu, std::vector<std::string> &ignored) {
  ConfigJson heads = ppu.takeJson("layer");
  if (!heads.is_array() || heads.empty())
    ppu.refuse("layer", heads,
               R"(a list such as [{"bbox": "Mul_441", "cls_conf": "Sigmoid_442"}])");
  Layers layers;
  for (const ConfigJson &entry : heads) {
    Section head(entry, std::format("ppu.layer[{}]", layers.size()));
    const char *node = "the name of an ONNX node";
    layers.push_back({.boxes = head.require<std::string>("bbox", node),
                      .objectness = head.take<std::string>("obj_conf", node).value_or(""),
                      .classes = head.require<std::string>("cls_conf", node)});
    llvm::append_range(ignored, head.rest());
  }
  return layers;
}

void checkLayers(const Ppu &ppu) {
  int64_t withObjectness =
      llvm::count_if(ppu.layers, [](const Ppu::Layer &layer) { return !layer.objectness.empty(); });
  if (ppu.type == 1 && ppu.layers.size() > 1 && withObjectness != std::ssize(ppu.layers))
    throw Error("a layer of 'ppu' has no 'obj_conf'", "with type 1, several layers mean YOLOX",
                "give every layer one; or for YOLOv8 and later give one layer, with the nodes that "
                "feed the last Concat");
  if (ppu.type == 2 && withObjectness > 0)
    throw Error("a layer of 'ppu' has 'obj_conf'", "type 2 is for heads with no objectness",
                "remove it, or use type 1");
  std::set<std::string> seen;
  for (const Ppu::Layer &layer : ppu.layers) {
    if (layer.boxes.empty() || (ppu.type != 0 && layer.classes.empty()))
      throw Error("a layer of 'ppu' has an empty name", "", "give the name of an ONNX node");
    for (const std::string &node : {layer.boxes, layer.objectness, layer.classes})
      if (!node.empty() && !seen.insert(node).second)
        throw Error(std::format("'ppu' names the node '{}' twice", node), "",
                    "give each part of each head its own node");
  }
}

} // namespace

Ppu readPpu(Section section, std::vector<std::string> &ignored) {
  Ppu ppu;
  ppu.type = section.require<int>("type", "0, 1 or 2");
  if (ppu.type < 0 || ppu.type > 2)
    section.refuse("type", ppu.type, "0, 1 or 2");
  ppu.classes = section.count("num_classes");
  if (ppu.type == 2) {
    ppu.topk = section.count("topk", 512);
  } else {
    auto threshold = section.require<double>("conf_thres", "a score from 0 to 1");
    if (threshold < 0 || threshold > 1)
      section.refuse("conf_thres", threshold, "a score from 0 to 1");
    ppu.threshold = static_cast<float>(threshold);
  }
  if (ppu.type == 0)
    ppu.sigmoid = choose<bool>(
        {{"Sigmoid", true}, {"None", false}}, "activation",
        section.take<std::string>("activation", "Sigmoid or None, in quotes").value_or("Sigmoid"));
  ppu.layers = (ppu.type == 0 ? readAnchoredLayers : readAnchorFreeLayers)(section, ignored);
  checkLayers(ppu);
  llvm::append_range(ignored, section.rest());
  return ppu;
}

} // namespace dx
