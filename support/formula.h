#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"

#include <optional>
#include <string>
#include <vector>

namespace dx {

/// A real function of one variable, such as `mul(x, sigmoid(x))`. However long, it costs the NPU
/// one table lookup.
class Formula {
public:
  /// The variable itself.
  Formula();
  /// A constant. Implicit, so that formulas read like arithmetic.
  Formula(double constant); // NOLINT(google-explicit-constructor)

  /// Applies one of the functions that formula.cpp lists.
  static Formula call(std::string_view function, llvm::ArrayRef<Formula> arguments);
  /// Reads what str() writes.
  static std::optional<Formula> parse(std::string_view text);
  std::string str() const;

  /// This function of `inner`.
  Formula of(const Formula &inner) const;
  /// Replaces each value with the function's result.
  void apply(llvm::MutableArrayRef<float> values) const;
  float operator()(float x) const;

  bool isIdentity() const { return *this == Formula(); }
  /// The bounds, perhaps infinite, if the function only clamps its variable.
  std::optional<std::pair<float, float>> asClamp() const;
  /// The slope and intercept, if the function is a straight line.
  std::optional<std::pair<float, float>> asLine() const;
  /// Whether any term is this function, and whether the result is.
  bool calls(std::string_view function) const;
  bool endsIn(std::string_view function) const { return functionName(terms_.back()) == function; }
  /// How many terms str() spells out.
  int64_t length() const;

  bool operator==(const Formula &) const = default;
  friend llvm::hash_code hash_value(const Formula &formula); // NOLINT: named by LLVM

private:
  /// The variable, a constant, or a function of earlier terms. The last term is the result.
  struct Term {
    int function = 0;
    float constant = 0;
    std::vector<int> arguments;

    bool operator==(const Term &) const = default;
  };

  /// Adds the terms of `other`, with term `variable` for its variable. Returns its result's index.
  int include(const Formula &other, int variable);
  std::string str(int index) const;
  std::string_view functionName(const Term &term) const;

  std::vector<Term> terms_;
};

inline Formula operator+(const Formula &a, const Formula &b) {
  return Formula::call("add", {a, b});
}
inline Formula operator-(const Formula &a, const Formula &b) {
  return Formula::call("sub", {a, b});
}
inline Formula operator*(const Formula &a, const Formula &b) {
  return Formula::call("mul", {a, b});
}
inline Formula operator/(const Formula &a, const Formula &b) {
  return Formula::call("div", {a, b});
}
inline Formula call(std::string_view function, const Formula &argument) {
  return Formula::call(function, {argument});
}
inline Formula min(const Formula &a, const Formula &b) { return Formula::call("min", {a, b}); }
inline Formula max(const Formula &a, const Formula &b) { return Formula::call("max", {a, b}); }
inline Formula clamp(const Formula &x, const Formula &low, const Formula &high) {
  return min(max(x, low), high);
}

} // namespace dx
