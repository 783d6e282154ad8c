#include "profiler/rules/rules.h"

#include <map>

namespace dx::rules {

/// A layer that uses more of the array is left alone.
static constexpr double kFull = 0.5;

static std::string shapeOf(const Command &product) {
  if (product.opcode == Opcode::Depthwise)
    return "it is depthwise, and so has few products for each output";
  const Layout &output = product.at(Slot::Output).layout;
  return std::format("as the compiler has packed and cut it, a command takes {} to {}, at {}",
                     counted(product.at(Slot::Other).layout.size(3), "channel"),
                     withCommas(output.size(3) / product.groups()),
                     counted(output.size() / output.size(3), "pixel"));
}

std::optional<Finding> wastedArray(const Profile &profile) {
  const Target &target = profile.run.target();
  auto fillOf = [&](const LayerProfile &layer) {
    int64_t cycles = 0;
    for (const LayerProfile::Cycles &busy : layer.busy)
      cycles += busy[Resource::Matrix];
    return shareOf(layer.macs, cycles * target.matrix_inputs() * target.matrix_outputs());
  };
  std::map<const LayerProfile *, const Command *> examples;
  Stake stake(profile, Resource::Matrix, [&](const Command &command, const Event &event) {
    const LayerProfile &layer = profile.layers[event.layer];
    if (layer.macs == 0 || command.opcode == Opcode::Nop)
      return 0.0;
    examples.try_emplace(&layer, &command);
    // What 16 bits cost has a rule of its own.
    int64_t passes = bytesOf(command.at(Slot::Input).type) * bytesOf(command.at(Slot::Other).type);
    double fill = fillOf(layer) * static_cast<double>(passes);
    return fill < kFull ? (1 - fill) / static_cast<double>(passes) : 0;
  });
  if (!stake.matters)
    return std::nullopt;
  const LayerProfile *worst = stake.layers.front();
  return stake.of(
      {.rule = "wasted_array",
       .title = "Thin layers leave much of the matrix engine unused",
       .evidence =
           std::format("The first of these layers uses {} of the {} x {} array while it runs: {}.",
                       percentText(fillOf(*worst)), target.matrix_inputs(), target.matrix_outputs(),
                       shapeOf(*examples.at(worst))),
       .remedy = std::format(
           "Make input channels a multiple of {0} and output channels of {1}, with at least {0} "
           "pixels for each core. A dense convolution may cost little more than a depthwise one.",
           target.matrix_inputs(), target.matrix_outputs())});
}

} // namespace dx::rules
