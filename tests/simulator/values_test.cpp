// What programs written by hand compute. The input is 1, 2, 3, 4 unless a test gives another.
#include "targets/register_map.h"
#include "tests/simulator/programs.h"

namespace dx {
namespace {

using enum DType;

/// Two pixels of two channels, times a 2 x 2 matrix.
Build multiply(int64_t input, int64_t weights, int64_t output) {
  return matrixOp(Opcode::Dense, bytesAt(input, {2, 2}), bytesAt(weights, {2, 1, 1, 2}),
                  bytesAt(output, {2, 2}));
}

/// Runs one command with the constants at 0, the input at 2000 and the output at 3000.
proto::Program around(Build command, const std::string &constants = "?", const char *on = "m1") {
  int64_t outputs = command.at(Slot::Output).bytes();
  return programOf({fetch(0, 0, std::ssize(constants)), fetch(kInput, 2000).signal(0),
                    command.wait(0).signal(1), deliver(3000, outputs).wait(1)},
                   constants, outputs, on);
}

const std::string kWeights = constantsOf<int8_t>({1, 10, -2, 3});

TEST(Values, ProductOnEveryTarget) {
  for (const char *target : {"m1", "v3", "tiny"})
    EXPECT_EQ(run(around(multiply(2000, 0, 3000), kWeights, target)), (Values{21, 4, 43, 6}));
}

TEST(Values, ChangedRegisterChangesTheOutput) {
  proto::Program program =
      around(multiply(2000, 0, 3000).set(&Command::stage, {.zeroPoint = 5}), kWeights);
  EXPECT_EQ(run(program), (Values{26, 9, 48, 11}));
  RegisterMap map(program.target().register_map());
  uint32_t address = map.registers()[map.field("matrix.output_zero").index].address;
  auto &words = *program.mutable_streams(0)->mutable_words();
  for (int i = 0; i < words.size(); i += 2)
    if (words[i] == address)
      words[i + 1] = 100;
  EXPECT_EQ(run(program), (Values{121, 104, 127, 106}));
}

TEST(Values, DepthwiseWithZeroPointsAndPadding) {
  Build command = matrixOp(Opcode::Depthwise, bytesAt(2000, {2, 2}), bytesAt(8, {2, 1, 2, 1}),
                           bytesAt(3000, {2, 2}));
  command.withList(Slot::ZeroPoints, 0, 2).window.padBefore = {0, 1};
  // Centred, the pixels are (0, 3) and (2, 5).
  EXPECT_EQ(run(around(command, constantsOf<int32_t>({1, -1}) + kWeights)), (Values{0, 9, 20, 9}));
}

TEST(Values, VectorCommands) {
  Operand input = bytesAt(2000, {2, 2});
  Operand output = bytesAt(3000, {2, 2});
  Build subtract =
      vectorOp(Opcode::Elementwise, input, output).set(&Command::combine, Combine::Sub);
  subtract.with(Slot::Other, sram(0, {2, 2}, I8, {0, 1})).set(&Command::otherZero, 3);
  EXPECT_EQ(run(around(subtract, kWeights)), (Values{3, -5, 5, -3}));
  Build pool = vectorOp(Opcode::Pool, input, output).set(&Command::inputZero, 20);
  EXPECT_EQ(run(around(pool.set(&Command::window, {.kernel = {1, 2}}))), (Values{4, 6, 23, 24}));
  Build reduce = vectorOp(Opcode::Reduce, input, bytesAt(3000, {2, 1}));
  EXPECT_EQ(run(around(reduce.set(&Command::combine, Combine::Max))), (Values{2, 4}));
  EXPECT_EQ(run(around(vectorOp(Opcode::Transpose, sram(2000, {2, 2}, I8, {1, 2}), output))),
            (Values{1, 3, 2, 4}));
}

TEST(Values, Comparisons) {
  // The input against 10 - 8.
  Build compare = vectorOp(Opcode::Elementwise, bytesAt(2000), bytesAt(3000));
  compare.with(Slot::Other, sram(1, {4}, I8, {0})).set(&Command::otherZero, 8);
  EXPECT_EQ(run(around(compare.set(&Command::combine, Combine::Greater), kWeights)),
            (Values{0, 0, 1, 1}));
  EXPECT_EQ(run(around(compare.set(&Command::combine, Combine::Equal), kWeights)),
            (Values{0, 1, 0, 0}));
}

TEST(Values, ArgMax) {
  Build command = vectorOp(Opcode::Reduce, bytesAt(2000), bytesAt(3000, {1}));
  EXPECT_EQ(run(around(command.set(&Command::combine, Combine::ArgMax)), {-5, 3, 9, 9}), Values{2});
}

TEST(Values, SelectByTheInput) {
  Build command = selectOp(bytesAt(2000), bytesAt(0), sram(4, {4}, I8, {0}), bytesAt(3000));
  EXPECT_EQ(run(around(command, constantsOf<int8_t>({10, 20, 30, 40, -7})), {1, 0, -1, 0}),
            (Values{10, -7, 30, -7}));
}

TEST(Values, Resize) {
  // Position 7 is the input's first row, (1, 2), and position 8 its second, (3, 4).
  std::string rows = constantsOf<int32_t>({7, 4, 0, /**/ 7, 1, 3, /**/ 8, 4, 0});
  Build command =
      resizeOp(bytesAt(2000, {2, 1, 2}), sram(0, {3, 3}, I32), bytesAt(3000, {3, 1, 2}));
  EXPECT_EQ(run(around(command, rows)), (Values{4, 8, 10, 14, 12, 16}));
}

TEST(Values, Filter) {
  auto keptFrom = [](int64_t threshold) {
    Operand rows = sram(0, {2, 2}, I32);
    Operand kept = sram(64, {3, 2}, I32);
    return run(programOf({fetch(kInput, 32).signal(0),
                          vectorOp(Opcode::Copy, bytesAt(32, {2, 2}), rows).wait(0),
                          filterOp(rows, threshold, kept),
                          vectorOp(Opcode::Copy, kept, bytesAt(96, {3, 2})).signal(1),
                          deliver(96, 6).wait(1)},
                         "", 6),
               {1, -2, 3, 4});
  };
  EXPECT_EQ(keptFrom(-2), (Values{2, 0, 1, -2, 3, 4}));
  EXPECT_EQ(keptFrom(-1), (Values{1, 0, 3, 4, 0, 0}));
  EXPECT_EQ(keptFrom(5), (Values{0, 0, 0, 0, 0, 0}));
}

TEST(Values, GatherFromConstantsByTheInput) {
  Operand indices = sram(16, {4}, I32);
  for (const char *target : {"m1", "v3", "tiny"})
    EXPECT_EQ(
        run(programOf(
                {fetch(kInput, 0).signal(0),
                 vectorOp(Opcode::Copy, bytesAt(0), indices).wait(0).signal(1),
                 dmaGather(dram(0, {3, 2}, I8), indices, bytesAt(64, {4, 2})).wait(1).signal(2),
                 deliver(64, 8).wait(2)},
                constantsOf<int8_t>({10, 11, 20, 21, 30, 31}), 8, target),
            {2, -1, 1, 99}),
        (Values{30, 31, 10, 11, 20, 21, 30, 31}));
}

TEST(Values, GatherFromTheInputByConstants) {
  Build gather = dmaGather(dram(kInput, {4, 1}, I8), sram(0, {4}, I32), bytesAt(64, {4, 1}));
  EXPECT_EQ(run(programOf({fetch(0, 0, 16), gather.signal(0), deliver(64).wait(0)},
                          constantsOf<int32_t>({3, 0, 0, 2}))),
            (Values{4, 1, 1, 3}));
}

// The simulator prepares a stage or a filter once for all the commands that have it.
TEST(Values, NegativeZeroPointsTellCommandsApart) {
  auto both = [](Build first, Build second) {
    return run(programOf({fetch(0, 0), fetch(kInput, 8).signal(0), first.wait(0), second.signal(1),
                          deliver(16, 8).wait(1)},
                         kWeights, 8));
  };
  EXPECT_EQ(both(copyBytes(8, 16).set(&Command::stage, {.zeroPoint = -1}),
                 copyBytes(8, 20).set(&Command::stage, {.zeroPoint = -2})),
            (Values{0, 1, 2, 3, -1, 0, 1, 2}));
  auto products = [&](int64_t Command::*zero) {
    return both(multiply(8, 0, 16).set(zero, -1), multiply(8, 0, 20).set(zero, -2));
  };
  // Each step of a zero point adds the sum of the other operand: (11, 1), or 3 and 7.
  EXPECT_EQ(products(&Command::inputZero), (Values{32, 5, 54, 7, 43, 6, 65, 8}));
  EXPECT_EQ(products(&Command::otherZero), (Values{24, 7, 50, 13, 27, 10, 57, 20}));
}

TEST(Values, EveryListOfTheOutputStage) {
  std::string constants = constantsOf<int32_t>({0, 128, 0, /**/ 1, 128, 0, /**/ 0, 1, 7});
  for (int knot = -256; knot <= 256; ++knot)
    constants += constantsOf<int16_t>({static_cast<int16_t>(std::min(knot * knot, 999))});
  Build command = copyBytes(2000, 3000).with(Slot::Addend, bytesAt(2000));
  command.withList(Slot::Scale, 0, 1).withList(Slot::AddendScale, 12, 1);
  command.withList(Slot::OutputScale, 24, 1).withList(Slot::Table, 36, kTableKnots);
  // x * x + (x + 1), or (x + x + 1) squared.
  EXPECT_EQ(run(around(command, constants)), (Values{9, 25, 49, 81}));
  EXPECT_EQ(run(around(command.set(&Command::stage, {.addAfter = true}), constants)),
            (Values{3, 7, 13, 21}));
}

TEST(Values, PartialSumsJoinTwoProducts) {
  Operand sums = sram(64, {2, 2}, I32);
  Build first = matrixOp(Opcode::Dense, bytesAt(8, {2, 2}), bytesAt(0, {2, 1, 1, 2}), sums);
  EXPECT_EQ(run(programOf(
                {fetch(0, 0), fetch(kInput, 8).signal(0), first.set(&Command::raw, true).wait(0),
                 multiply(8, 0, 16).with(Slot::Partial, sums).signal(1), deliver(16).wait(1)},
                kWeights)),
            (Values{42, 8, 86, 12}));
}

TEST(Values, WeightsThatAreActivationsChangeWithEachRun) {
  Simulator simulator(around(multiply(2000, 2000, 3000)));
  Memory memory(simulator.program());
  auto runOn = [&](const Values &input) {
    return simulator.run({Tensor::of<int32_t>(input)}, memory)[0].toVector<int32_t>();
  };
  EXPECT_EQ(runOn({1, 2, 3, 4}), (Values{5, 11, 11, 25}));
  EXPECT_EQ(runOn({2, 0, -1, 3}), (Values{4, -2, -2, 10}));
}

/// Multiplies the input by the weights at 0, before and after `overwrite`.
Values multiplyAround(Build overwrite) {
  return run(programOf({fetch(0, 0), fetch(kInput, 8).signal(0),
                        multiply(8, 0, 16).wait(0).signal(1), overwrite.wait(1).signal(2),
                        multiply(8, 0, 20).wait(2).signal(3), deliver(16, 8).wait(3)},
                       kWeights + constantsOf<int8_t>({0, 1, 1, 0}), 8));
}

TEST(Values, WeightsOverwrittenBetweenUses) {
  EXPECT_EQ(multiplyAround(fetch(4, 0)), (Values{21, 4, 43, 6, 2, 1, 4, 3}));
  // Half of them by the input, and all of them by a computation on themselves.
  EXPECT_EQ(multiplyAround(fetch(kInput, 2, 2)), (Values{21, 4, 43, 6, 21, 5, 43, 11}));
  EXPECT_EQ(multiplyAround(copyBytes(0, 0).set(&Command::stage, {.zeroPoint = 1})),
            (Values{21, 4, 43, 6, 24, 7, 50, 13}));
}

TEST(Values, RescaleThatComesFromTheInput) {
  // The input's second value becomes the low byte of the multiplier.
  EXPECT_EQ(run(programOf({fetch(0, 0, 12), fetch(kInput + 1, 4, 1), fetch(kInput, 16).signal(0),
                           copyBytes(16, 20).withList(Slot::Scale, 0, 1).wait(0).signal(1),
                           deliver(20).wait(1)},
                          constantsOf<int32_t>({10, 1, 0}))),
            (Values{22, 24, 26, 28}));
}

TEST(Values, ConstantsCanBeTheOutput) {
  EXPECT_EQ(run(programOf({fetch(0, 0).signal(0), deliver(0).wait(0)}, kWeights)),
            (Values{1, 10, -2, 3}));
}

TEST(Values, MulticastReachesEachCore) {
  Build load = dmaLoad(dram(kInput, {4}, I8), inCores(0b110, bytesAt(0)));
  EXPECT_EQ(run(programOf({load.signal(0, 1).signal(0, 2), deliver(0).wait(0).onCore(1),
                           deliver(0, 4, kOutput + 4).wait(0).onCore(2)},
                          "", 8)),
            (Values{1, 2, 3, 4, 1, 2, 3, 4}));
}

TEST(Values, StridedCopyToAnotherCore) {
  Build send = dmaStore(sram(0, {2, 2}, I8, {1, 2}), inCores(0b100, bytesAt(0, {2, 2})));
  EXPECT_EQ(run(programOf({fetch(kInput, 0).signal(0), send.wait(0).signal(0, 2),
                           deliver(0).wait(0).onCore(2)})),
            (Values{1, 3, 2, 4}));
}

TEST(Values, SpillThroughDram) {
  EXPECT_EQ(
      run(programOf({fetch(kInput, 0).signal(0), deliver(0, 4, 3501).wait(0).signal(0, 1),
                     fetch(3501, 9).wait(0).signal(1, 1).onCore(1), deliver(9).wait(1).onCore(1)},
                    std::string(67, 'c'))),
      (Values{1, 2, 3, 4}));
}

} // namespace
} // namespace dx
