#include "support/formula.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#include <bit>
#include <format>
#include <stdexcept>

namespace dx {
namespace {

/// Formulas are evaluated a block at a time, so that their terms stay in the cache.
constexpr int64_t kBlock = 256;
using Block = Eigen::Map<Eigen::ArrayXf>;
using In = const Block &;

struct Function {
  std::string_view name;
  size_t arity;
  void (*evaluate)(Block &y, In a, In b, In c);
};

#define DX_FUNCTION(name, arity, expression)                                                       \
  Function {                                                                                       \
    name, arity,                                                                                   \
        [](Block &y, In a, [[maybe_unused]] In b, [[maybe_unused]] In c) { y = (expression); }     \
  }

constexpr int kVariable = 0;
constexpr int kConstant = 1;
constexpr std::array kFunctions = {
    Function{"x", 0, nullptr},
    Function{"", 0, nullptr},
    DX_FUNCTION("add", 2, a + b),
    DX_FUNCTION("sub", 2, a - b),
    DX_FUNCTION("mul", 2, a *b),
    DX_FUNCTION("div", 2, a / b),
    DX_FUNCTION("min", 2, a.min(b)),
    DX_FUNCTION("max", 2, a.max(b)),
    DX_FUNCTION("exp", 1, a.exp()),
    DX_FUNCTION("log", 1, a.log()),
    DX_FUNCTION("abs", 1, a.abs()),
    DX_FUNCTION("erf", 1, a.erf()),
    DX_FUNCTION("tanh", 1, a.tanh()),
    DX_FUNCTION("sigmoid", 1, a.logistic()),
    DX_FUNCTION("softplus", 1, a.max(0.0F) + (-a.abs()).exp().log1p()),
    DX_FUNCTION("sqrt", 1, a.sqrt()),
    DX_FUNCTION("pow", 2, a.pow(b)),
    DX_FUNCTION("floor", 1, a.floor()),
    DX_FUNCTION("sin", 1, a.sin()),
    DX_FUNCTION("cos", 1, a.cos()),
    DX_FUNCTION("tan", 1, a.tan()),
    DX_FUNCTION("asin", 1, a.asin()),
    DX_FUNCTION("acos", 1, a.acos()),
    DX_FUNCTION("atan", 1, a.atan()),
    DX_FUNCTION("sinh", 1, a.sinh()),
    DX_FUNCTION("cosh", 1, a.cosh()),
    DX_FUNCTION("asinh", 1, a.asinh()),
    DX_FUNCTION("acosh", 1, a.acosh()),
    DX_FUNCTION("atanh", 1, a.atanh()),

};

#undef DX_FUNCTION

std::optional<int> findFunction(std::string_view name, size_t arity) {
  const auto *found = std::ranges::find(kFunctions, name, &Function::name);
  if (found == kFunctions.end() || found->arity != arity || arity == 0)
    return std::nullopt;
  return found - kFunctions.begin();
}

std::optional<Formula> parseTerm(llvm::StringRef &text) {
  llvm::StringRef word = text.take_until([](char c) { return c == '(' || c == ',' || c == ')'; });
  text = text.drop_front(word.size());
  word = word.trim();
  if (!text.consume_front("(")) {
    double constant = 0;
    if (word == "x")
      return Formula();
    if (word.empty() || !llvm::to_float(word, constant))
      return std::nullopt;
    return constant;
  }
  std::vector<Formula> arguments;
  do {
    std::optional<Formula> argument = parseTerm(text);
    if (!argument)
      return std::nullopt;
    arguments.push_back(*argument);
  } while (text.consume_front(","));
  if (!text.consume_front(")") || !findFunction(word, arguments.size()))
    return std::nullopt;
  return Formula::call(word, arguments);
}

} // namespace

Formula::Formula() : terms_(1) {}

Formula::Formula(double constant) : terms_(1) {
  terms_.push_back({kConstant, static_cast<float>(constant)});
}

int Formula::include(const Formula &other, int variable) {
  std::vector<int> moved = {variable};
  for (Term term : llvm::drop_begin(other.terms_)) {
    for (int &argument : term.arguments)
      argument = moved[argument];
    moved.push_back(static_cast<int>(llvm::find(terms_, term) - terms_.begin()));
    if (moved.back() == std::ssize(terms_))
      terms_.push_back(term);
  }
  return moved.back();
}

Formula Formula::call(std::string_view function, llvm::ArrayRef<Formula> arguments) {
  Formula result;
  Term term{findFunction(function, arguments.size()).value()};
  for (const Formula &argument : arguments)
    term.arguments.push_back(result.include(argument, 0));
  result.terms_.push_back(term);
  return result;
}

Formula Formula::of(const Formula &inner) const {
  if (terms_.back().function == kConstant)
    return *this;
  Formula result = inner;
  // The result must be the last term, even if `inner` already had it.
  int last = result.include(*this, static_cast<int>(inner.terms_.size()) - 1);
  result.terms_.resize(last + 1);
  return result;
}

std::optional<Formula> Formula::parse(std::string_view text) {
  llvm::StringRef rest = text;
  std::optional<Formula> formula = parseTerm(rest);
  return rest.empty() ? formula : std::nullopt;
}

std::string_view Formula::functionName(const Term &term) const {
  return kFunctions.at(term.function).name;
}

std::string Formula::str(int index) const {
  const Term &term = terms_[index];
  if (term.function == kConstant)
    return std::format("{}", term.constant);
  if (term.function == kVariable)
    return "x";
  auto arguments = llvm::map_range(term.arguments, [&](int argument) { return str(argument); });
  return std::format("{}({})", functionName(term), llvm::join(arguments, ", "));
}

std::string Formula::str() const { return str(static_cast<int>(terms_.size()) - 1); }

bool Formula::calls(std::string_view function) const {
  return llvm::any_of(terms_, [&](const Term &term) { return functionName(term) == function; });
}

int64_t Formula::length() const {
  std::vector<int64_t> lengths;
  for (const Term &term : terms_) {
    lengths.push_back(1);
    for (int argument : term.arguments)
      lengths.back() += lengths[argument];
  }
  return lengths.back();
}

void Formula::apply(llvm::MutableArrayRef<float> values) const {
  int64_t rows = std::min<int64_t>(kBlock, std::ssize(values));
  Eigen::ArrayXXf scratch(rows, terms_.size());
  for (auto [index, term] : llvm::enumerate(terms_))
    scratch.col(static_cast<int64_t>(index)) = term.constant;

  for (int64_t first = 0; first < std::ssize(values); first += kBlock) {
    int64_t count = std::min(kBlock, std::ssize(values) - first);
    auto block = [&](int64_t term) {
      return Block(term == kVariable ? &values[first] : &scratch(0, term), count);
    };
    for (auto [index, term] : llvm::enumerate(terms_)) {
      if (term.arguments.empty())
        continue;
      Block result = block(static_cast<int64_t>(index));
      kFunctions.at(term.function)
          .evaluate(result, block(term.arguments.front()),
                    block(term.arguments[term.arguments.size() / 2]), block(term.arguments.back()));
    }
    block(kVariable) = block(std::ssize(terms_) - 1);
  }
}

float Formula::operator()(float x) const {
  apply(x);
  return x;
}

std::optional<std::pair<float, float>> Formula::asClamp() const {
  for (const Term &term : terms_) {
    bool bounds = functionName(term) == "min" || functionName(term) == "max";
    auto isConstant = [&](int argument) { return terms_[argument].function == kConstant; };
    if (!term.arguments.empty() && !(bounds && llvm::any_of(term.arguments, isConstant)))
      return std::nullopt;
  }
  constexpr float infinity = std::numeric_limits<float>::infinity();
  return std::pair((*this)(-infinity), (*this)(infinity));
}

std::optional<std::pair<float, float>> Formula::asLine() const {
  std::vector<std::pair<double, double>> lines;
  for (const Term &term : terms_) {
    if (term.arguments.empty()) {
      lines.emplace_back(term.function == kVariable, term.constant);
      continue;
    }
    auto [a, b] = lines[term.arguments.front()];
    auto [c, d] = lines[term.arguments.back()];
    std::string_view name = functionName(term);
    if (name == "add")
      lines.emplace_back(a + c, b + d);
    else if (name == "sub")
      lines.emplace_back(a - c, b - d);
    else if (name == "mul" && a * c == 0)
      lines.emplace_back(a * d + b * c, b * d);
    else if (name == "div" && c == 0 && d != 0)
      lines.emplace_back(a / d, b / d);
    else
      return std::nullopt;
  }
  return std::pair<float, float>(lines.back());
}

llvm::hash_code hash_value(const Formula &formula) {
  llvm::hash_code hash(0);
  for (const Formula::Term &term : formula.terms_)
    hash = llvm::hash_combine(hash, term.function, std::bit_cast<uint32_t>(term.constant + 0.0F),
                              llvm::hash_combine_range(term.arguments));
  return hash;
}

} // namespace dx
