#include "targets/register_map.h"

#include "support/error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

namespace dx {

static Error badMap(const std::string &cause) {
  return Error("the target's register map is wrong", cause, "correct the target file");
}

int64_t RegisterMap::Field::read(uint32_t word) const {
  uint32_t bits = word >> bit & llvm::maskTrailingOnes<uint32_t>(width);
  return isSigned ? llvm::SignExtend64(bits, width) : bits;
}

uint32_t RegisterMap::Field::write(uint32_t word, int64_t value) const {
  uint32_t mask = llvm::maskTrailingOnes<uint32_t>(width) << bit;
  word = (word & ~mask) | (static_cast<uint32_t>(value) << bit & mask);
  if (read(word) != value)
    throw Error(std::format("{} does not fit the register field {}", value, name),
                std::format("the field has {} bits", width),
                "choose a target with a wider field, or make the layer smaller");
  return word;
}

RegisterMap::RegisterMap(const proto::RegisterMap &map) {
  for (const auto &instance : map.instance()) {
    auto block = llvm::find_if(map.block(), [&](auto &b) { return b.name() == instance.block(); });
    if (block == map.block().end())
      throw badMap(std::format("there is no block '{}'", instance.block()));
    for (const auto &entry : block->register_())
      add(instance, entry);
  }
}

void RegisterMap::add(const proto::RegisterMap::Instance &instance,
                      const proto::RegisterMap::Register &entry) {
  size_t index = registers_.size();
  Register &added = registers_.emplace_back(instance.name() + "." + entry.name(),
                                            instance.base() + entry.offset(), entry.reset());
  if (!indices_.try_emplace(added.address, index).second)
    throw badMap(std::format("two registers have the address {:#x}", added.address));
  uint64_t used = 0;
  for (const auto &part : entry.field()) {
    Field field{instance.name() + "." + part.name(), index, part.bit(), part.width(),
                part.signed_()};
    if (field.width == 0 || uint64_t{field.bit} + field.width > 32)
      throw badMap(std::format("the field {} does not lie within 32 bits", field.name));
    uint64_t mask = llvm::maskTrailingOnes<uint64_t>(field.width) << field.bit;
    if ((used & mask) != 0 || !fields_.try_emplace(field.name, field).second)
      throw badMap(std::format("the field {} shares its bits or its name", field.name));
    used |= mask;
    added.fields.push_back(field);
  }
}

std::vector<uint32_t> RegisterMap::resetValues() const {
  auto values = llvm::map_range(registers_, [](const Register &entry) { return entry.reset; });
  return {values.begin(), values.end()};
}

const RegisterMap::Field &RegisterMap::field(const std::string &name) const {
  auto found = fields_.find(name);
  if (found == fields_.end())
    throw badMap(std::format("it lacks the field {}", name));
  return found->second;
}

size_t RegisterMap::indexOf(uint32_t address) const {
  auto found = indices_.find(address);
  if (found == indices_.end())
    throw Error(std::format("there is no register at {:#x}", address));
  return found->second;
}

static std::string describeFields(const proto::RegisterMap::Register &entry) {
  return llvm::join(llvm::map_range(entry.field(),
                                    [](const proto::RegisterMap::Field &field) {
                                      return std::format("`{}` {}:{}{}", field.name(),
                                                         field.bit() + field.width() - 1,
                                                         field.bit(),
                                                         field.signed_() ? " signed" : "");
                                    }),
                    ", ");
}

std::string registerReference(const Target &target) {
  std::string text;
  for (const auto &block : target.register_map().block()) {
    std::vector<std::string> places;
    for (const auto &instance : target.register_map().instance())
      if (instance.block() == block.name())
        places.push_back(std::format("`{}` {:#06x}", instance.name(), instance.base()));
    text += std::format("\n### {}: {}\n\nAt {}.\n\n", target.name(), block.name(),
                        llvm::join(places, ", "));
    text += "| Offset | Register | Reset | Fields and their bits |\n|---|---|---|---|\n";
    for (const auto &entry : block.register_())
      text += std::format("| {:#04x} | {} | {:#x} | {} |\n", entry.offset(), entry.name(),
                          entry.reset(), describeFields(entry));
  }
  return text;
}

} // namespace dx
