#include "support/formula.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

namespace dx {
namespace {

const Formula x;

TEST(Formula, FunctionsMatchTheStandardLibrary) {
  const std::map<std::string, double (*)(double)> functions = {
      {"sub(mul(x, x), div(add(x, 1), 4))", [](double v) { return v * v - (v + 1) / 4; }},
      {"min(max(x, -1), 2)", [](double v) { return std::clamp(v, -1.0, 2.0); }},
      {"exp(x)", [](double v) { return std::exp(v); }},
      {"log(abs(x))", [](double v) { return std::log(std::abs(v)); }},
      {"erf(x)", [](double v) { return std::erf(v); }},
      {"tanh(x)", [](double v) { return std::tanh(v); }},
      {"mul(x, sigmoid(x))", [](double v) { return v / (1 + std::exp(-v)); }},
      {"softplus(mul(x, 20))", [](double v) { return std::log1p(std::exp(20 * v)); }}};
  // More than two blocks, and not a whole number of them.
  std::vector<float> inputs(601);
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = (static_cast<float>(i) - 300.5F) / 32;
  for (const auto &[text, function] : functions) {
    Formula formula = Formula::parse(text).value();
    EXPECT_EQ(formula.str(), text);
    std::vector<float> results(inputs.begin(), inputs.end());
    formula.apply(results);
    for (size_t i = 0; i < inputs.size(); ++i)
      ASSERT_NEAR(results[i], function(inputs[i]), 2e-6 * (1 + std::abs(function(inputs[i]))))
          << text << " of " << inputs[i];
  }
}

TEST(Formula, TextKeepsConstantsExactly) {
  for (const Formula &formula : {x, Formula(0.1), x * 1e-30 + 1.0 / 3, max(x, -INFINITY)}) {
    EXPECT_EQ(Formula::parse(formula.str()), formula) << formula.str();
    EXPECT_EQ(hash_value(Formula::parse(formula.str()).value()), hash_value(formula));
  }
}

TEST(Formula, RefusesBadText) {
  for (const char *text : {"", "y", "add(x)", "add(x, 1", "add(x, 1))", "sine(x)", "x()", "(x)"})
    EXPECT_EQ(Formula::parse(text), std::nullopt) << text;
}

TEST(Formula, Composes) {
  Formula square = x * x;
  EXPECT_EQ(square.of(x + 1).str(), "mul(add(x, 1), add(x, 1))");
  EXPECT_EQ(square.of(x + 1).length(), 7);
  EXPECT_EQ((x + 1).of(square)(3), 10);
  EXPECT_EQ(square.of(x), square);
  EXPECT_EQ(x.of(square), square);
  EXPECT_EQ(square.of(3)(0), 9);
  EXPECT_EQ(Formula(1).of(x + 1)(5), 1);
  // The outer function ignores its variable, and the inner one already holds its terms.
  Formula three = Formula(1) + Formula(2);
  EXPECT_EQ(three.of(three * x)(5), 3);
}

TEST(Formula, RecognisesClampsAndLines) {
  EXPECT_EQ(clamp(x, 0, 6).asClamp(), std::pair(0.0F, 6.0F));
  EXPECT_EQ(max(x, 0).asClamp(), std::pair(0.0F, INFINITY));
  EXPECT_EQ(max(x, x * 0.1).asClamp(), std::nullopt);
  EXPECT_EQ(((x - 1) * 3 / 2 + x).asLine(), std::pair(2.5F, -1.5F));
  EXPECT_EQ((x * x).asLine(), std::nullopt);
  EXPECT_EQ((1 / x).asLine(), std::nullopt);
}

TEST(Formula, KnowsTheFunctionsThatItCalls) {
  Formula softplus = call("log", call("exp", x) + 1);
  EXPECT_TRUE(softplus.calls("exp"));
  EXPECT_FALSE(softplus.calls("sqrt"));
  EXPECT_TRUE(softplus.endsIn("log"));
  EXPECT_FALSE(softplus.endsIn("exp"));
}

} // namespace
} // namespace dx
