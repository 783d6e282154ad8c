#pragma once

#include "targets/target.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"

namespace dx {

/// A target's register map, with every instance of its blocks laid out.
class RegisterMap {
public:
  struct Field {
    /// In full, such as "matrix.input.size3".
    std::string name;
    /// Its register, in registers().
    size_t index;
    uint32_t bit;
    uint32_t width;
    bool isSigned;

    int64_t read(uint32_t word) const;
    /// `word` with this field set. Throws if the value does not fit.
    uint32_t write(uint32_t word, int64_t value) const;
  };

  struct Register {
    std::string name;
    uint32_t address;
    uint32_t reset;
    std::vector<Field> fields;
  };

  /// Throws if registers or fields overlap.
  explicit RegisterMap(const proto::RegisterMap &map);
  RegisterMap(const RegisterMap &) = delete;
  RegisterMap &operator=(const RegisterMap &) = delete;
  ~RegisterMap() = default;

  const std::vector<Register> &registers() const { return registers_; }
  std::vector<uint32_t> resetValues() const;
  /// These two throw if there is none.
  const Field &field(const std::string &name) const;
  size_t indexOf(uint32_t address) const;

private:
  void add(const proto::RegisterMap::Instance &instance, const proto::RegisterMap::Register &entry);

  std::vector<Register> registers_;
  llvm::StringMap<Field> fields_;
  llvm::DenseMap<uint64_t, size_t> indices_;
};

/// The map as Markdown tables.
std::string registerReference(const Target &target);

} // namespace dx
