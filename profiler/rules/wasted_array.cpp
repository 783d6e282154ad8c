#include "profiler/rules/rules.h"

namespace dx::rules {

/// A layer that uses more of the array is left alone.
static constexpr double kFull = 0.5;

static const char *causeOf(const Profile &profile, const LayerProfile &layer) {
  int64_t pixels = 0;
  for (auto [instruction, event] : llvm::zip(profile.run.instructions, profile.run.events)) {
    const Command &command = instruction.command;
    if (&profile.layers[event.layer] != &layer)
      continue;
    if (command.opcode == Opcode::Depthwise)
      return "it is depthwise, and so has few products for each output";
    if (command.opcode == Opcode::Dense)
      pixels =
          std::max(pixels, product(DimsRef(command.at(Slot::Output).layout.shape()).drop_back()));
  }
  return pixels < profile.run.target().matrix_inputs()
             ? "it has too few pixels to hide the loading of weights into the array"
             : "its channels do not fill the rows or the columns";
}

std::optional<Finding> wastedArray(const Profile &profile) {
  const Target &target = profile.run.target();
  auto fillOf = [&](const LayerProfile &layer) {
    int64_t cycles = 0;
    for (const LayerProfile::Cycles &busy : layer.busy)
      cycles += busy[Resource::Matrix];
    return shareOf(layer.macs, cycles * target.matrix_inputs() * target.matrix_outputs());
  };

  Stake stake(profile, Resource::Matrix, [&](const Command &command, const Event &event) {
    const LayerProfile &layer = profile.layers[event.layer];
    if (layer.macs == 0 || command.opcode == Opcode::Nop)
      return 0.0;

    // What 16 bits cost has a rule of its own.
    int64_t passes = bytesOf(command.at(Slot::Input).type) * bytesOf(command.at(Slot::Other).type);
    double fill = fillOf(layer) * static_cast<double>(passes);
    return fill < kFull ? (1 - fill) / static_cast<double>(passes) : 0;
  });
  if (!stake.matters())
    return std::nullopt;
  const LayerProfile *worst = stake.layers.front();
  return stake.of(
      {.rule = "wasted_array",
       .title = "Thin layers leave much of the matrix engine unused",
       .evidence =
           std::format("The first of these layers uses {} of the {} x {} array while it runs: {}.",
                       percentText(fillOf(*worst)), target.matrix_inputs(), target.matrix_outputs(),
                       causeOf(profile, *worst)),
       .remedy = std::format("Do this work in fewer, wider layers, or on fewer pixels. Widening "
                             "alone saves no cycles. The array is full at multiples of {0} input "
                             "and {1} output channels, with {0} pixels or more for each core.",
                             target.matrix_inputs(), target.matrix_outputs())});
}

} // namespace dx::rules
