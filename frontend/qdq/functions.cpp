#include "frontend/qdq/functions.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace dx::qdq {
namespace {

using llvm::StringRef;

/// A part of a formula's text: a call, the variable or a number.
struct Term {
  StringRef text;
  StringRef head;
  std::vector<Term> arguments;

  static Term of(StringRef text) { return take(text); }

  std::optional<float> number() const {
    float value = 0;
    return llvm::to_float(text, value) ? std::optional(value) : std::nullopt;
  }
  bool varies() const { return head == "x" || llvm::any_of(arguments, std::mem_fn(&Term::varies)); }

private:
  static Term take(StringRef &rest) {
    StringRef start = rest;
    Term term{.head = rest.substr(0, rest.find_first_of("(,)"))};
    rest = rest.drop_front(term.head.size());
    if (rest.consume_front("(")) {
      do
        term.arguments.push_back(take(rest));
      while (rest.consume_front(", "));
      rest.consume_front(")");
    }
    term.text = start.drop_back(rest.size());
    return term;
  }
};

/// What stands in a pattern's blanks: the same term for each U, and a number for each N.
struct Match {
  const Term *input = nullptr;
  std::vector<float> numbers;

  static std::optional<Match> of(StringRef pattern, const Term &term) {
    Match match;
    return match.fill(Term::of(pattern), term) ? std::optional(match) : std::nullopt;
  }

private:
  bool fill(const Term &pattern, const Term &term) {
    if (pattern.head == "U") {
      input = input ? input : &term;
      return input->text == term.text;
    }
    if (pattern.head == "N") {
      numbers.push_back(term.number().value_or(0));
      return term.number().has_value();
    }
    return pattern.head == term.head &&
           std::ranges::equal(pattern.arguments, term.arguments,
                              [&](const Term &a, const Term &b) { return fill(a, b); });
  }
};

class FunctionWriter {
public:
  FunctionWriter(Writer &writer, const std::string &input) : writer_(writer) {
    written_["x"] = input;
  }

  std::string write(const Term &term) {
    std::string &name = written_[term.text];
    if (name.empty())
      name = term.number() ? writer_.scalar(*term.number()) : call(term);
    return name;
  }

private:
  std::string hardSigmoid(const Match &match, float slope) {
    return writer_.node("HardSigmoid", {write(*match.input)},
                        {real("alpha", slope), real("beta", match.numbers[1])});
  }

  std::string call(const Term &term) {
    if (auto match = Match::of("min(max(add(mul(U, N), N), 0), 1)", term))
      return hardSigmoid(*match, match->numbers[0]);
    if (auto match = Match::of("min(max(add(div(U, N), N), 0), 1)", term))
      return hardSigmoid(*match, 1 / match->numbers[0]);
    if (auto match = Match::of("min(max(U, N), N)", term))
      return writer_.node("Clip", {write(*match->input), writer_.scalar(match->numbers[0]),
                                   writer_.scalar(match->numbers[1])});
    if (auto match = Match::of("add(max(U, 0), mul(min(U, 0), N))", term))
      return writer_.node("LeakyRelu", {write(*match->input)}, {real("alpha", match->numbers[0])});
    if (auto match = Match::of("max(U, 0)", term))
      return writer_.node("Relu", {write(*match->input)});
    if (auto match = Match::of("div(1, U)", term))
      return writer_.node("Reciprocal", {write(*match->input)});
    return writer_.node(opNamed(term.head),
                        llvm::map_to_vector(term.arguments, [&](auto &a) { return write(a); }));
  }

  Writer &writer_;
  llvm::StringMap<std::string> written_;
};

} // namespace

std::string opNamed(StringRef function) {
  return function.take_front().upper() + function.drop_front().str();
}

std::string writeFunction(Writer &writer, const Formula &function, const std::string &input,
                          DimsRef shape) {
  std::string text = function.str();
  Term term = Term::of(text);
  std::string result = FunctionWriter(writer, input).write(term);
  return term.varies() ? result : writer.node("Expand", {result, writer.list(shape)});
}

} // namespace dx::qdq
