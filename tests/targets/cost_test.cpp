// Each row of the manual's table of costs, worked out by hand.
#include "targets/cost.h"
#include "tests/targets/commands.h"

namespace dx {
namespace {

using enum DType;

int64_t cost(const Command &command, const char *target = "m1") {
  EXPECT_EQ(findFault(command), std::nullopt);
  return cycles(loadTarget(target), command);
}

int64_t traffic(const Command &command, const char *target = "m1") {
  EXPECT_EQ(findFault(command), std::nullopt);
  return dramBytes(loadTarget(target), command);
}

Build dense(const Operand &input, const Operand &weights, DType output = I8) {
  Dims shape = input.layout.shape();
  shape[3] = weights.layout.size(0);
  return matrixOp(Opcode::Dense, input, weights, sram(0, shape, output));
}

/// 3 x 3, from 8 channels to 64, on 100 pixels.
Build smallConvolution(DType input = U8, DType weights = I8, DType output = I8) {
  return dense(sram(0, {10, 10, 8}, input), sram(0, {64, 3, 3, 8}, weights), output);
}

TEST(Cost, Dense) {
  EXPECT_EQ(cost(dense(sram(0, {56, 56, 64}), sram(0, {128, 3, 3, 64}))), 128 + 2 * 3 * 3 * 3136);
  EXPECT_EQ(cost(dense(sram(0, {10, 10, 65}), sram(0, {65, 1, 1, 65}))), 128 + 2 * 2 * 100);
  EXPECT_EQ(cost(smallConvolution()), 128 + 3 * 100);
  EXPECT_EQ(cost(smallConvolution(), "v3"), 96 + 2 * 3 * 100);
  EXPECT_EQ(cost(smallConvolution(), "tiny"), 32 + 4 * 3 * 2 * 100);
}

TEST(Cost, DensePaysForAtLeastRPixels) {
  EXPECT_EQ(cost(dense(sram(0, {2048}), sram(0, {1000, 1, 1, 2048}))), 128 + 16 * 32 * 64);
  EXPECT_EQ(cost(dense(sram(0, {64}), sram(0, {32, 1, 1, 64})), "v3"), 96 + 64);
}

TEST(Cost, DenseWhenKernelRowIsNotOneRun) {
  auto dilated = [](Window::Pair by) {
    return smallConvolution().set(&Command::window, {.kernel = {3, 3}, .dilation = by});
  };
  EXPECT_EQ(cost(dilated({1, 2})), 128 + 9 * 100);
  EXPECT_EQ(cost(dilated({2, 1})), 128 + 3 * 100);
  Operand slice = sram(0, {10, 10, 8}, U8, {160, 16, 1});
  EXPECT_EQ(cost(dense(slice, sram(0, {64, 3, 3, 8}))), 128 + 9 * 100);
  EXPECT_EQ(cost(dense(sram(0, {10, 10, 32}), sram(0, {32, 3, 3, 8}))), 128 + 4 * 9 * 100);
}

TEST(Cost, EachWideOperandDoublesPasses) {
  EXPECT_EQ(cost(smallConvolution(I16, I8)), 128 + 2 * 300);
  EXPECT_EQ(cost(smallConvolution(U8, I16)), 128 + 2 * 300);
  EXPECT_EQ(cost(smallConvolution(I16, I16)), 128 + 4 * 300);
}

TEST(Cost, Depthwise) {
  auto depthwise = [](int64_t kernel, DType type) {
    Operand image = sram(0, {2, 5, 96}, type);
    return matrixOp(Opcode::Depthwise, image, sram(0, {96, kernel, kernel, 1}), image);
  };
  EXPECT_EQ(cost(depthwise(3, U8)), 128 + 2 * 10);
  EXPECT_EQ(cost(depthwise(5, U8)), 128 + 2 * 3 * 10);
  EXPECT_EQ(cost(depthwise(3, I16)), 128 + 2 * 2 * 10);
  EXPECT_EQ(cost(depthwise(3, U8), "v3"), 96 + 3 * 10);
}

TEST(Cost, PartialSums) {
  Operand sums = sram(0, {10, 10, 64}, I32);
  Build writes = smallConvolution(U8, I8, I32).set(&Command::raw, true);
  EXPECT_EQ(cost(smallConvolution().with(Slot::Partial, sums)), 428 + 400);
  EXPECT_EQ(cost(writes), 428 + 400);
  EXPECT_EQ(cost(writes.with(Slot::Partial, sums)), 428 + 800);
  EXPECT_EQ(cost(writes, "v3"), 696 + 1600);
}

TEST(Cost, OutputStageIsFree) {
  Build command = smallConvolution().with(Slot::Addend, sram(0, {10, 10, 64}, I32));
  command.withList(Slot::Scale, 0, 64).withList(Slot::Table, 0, kTableKnots);
  EXPECT_EQ(cost(command.withList(Slot::ZeroPoints, 0, 8)), 428);
}

TEST(Cost, VectorPaysForRunsOfWidestStream) {
  Operand bytes = sram(0, {100, 8});
  Operand slice = sram(0, {100, 8}, U8, {16, 1});
  Operand words = sram(0, {100, 8}, I32);
  EXPECT_EQ(cost(vectorOp(Opcode::Copy, bytes, bytes)), 16 + 13);
  EXPECT_EQ(cost(vectorOp(Opcode::Copy, bytes, bytes), "tiny"), 16 + 50);
  EXPECT_EQ(cost(vectorOp(Opcode::Copy, bytes, words)), 16 + 50);
  EXPECT_EQ(cost(vectorOp(Opcode::Copy, slice, bytes)), 16 + 100);
  EXPECT_EQ(cost(vectorOp(Opcode::Copy, slice, words)), 16 + 50);
  EXPECT_EQ(cost(vectorOp(Opcode::Reduce, words, sram(0, {8}, I32))), 16 + 50);
  Build add = vectorOp(Opcode::Elementwise, bytes, bytes);
  EXPECT_EQ(cost(Build(add).with(Slot::Other, words)), 16 + 50);
  EXPECT_EQ(cost(add.with(Slot::Other, sram(0, {100, 8}, I32, {0, 1}))), 16 + 13);
}

TEST(Cost, ComparisonAndArgMax) {
  Operand halves = sram(0, {100, 8}, I16);
  Build compare =
      vectorOp(Opcode::Elementwise, halves, sram(0, {100, 8})).with(Slot::Other, halves);
  EXPECT_EQ(cost(compare.set(&Command::combine, Combine::Greater)), 16 + 25);
  Build argMax = vectorOp(Opcode::Reduce, halves, sram(0, {100, 1}, I32));
  EXPECT_EQ(cost(argMax.set(&Command::combine, Combine::ArgMax)), 16 + 25);
}

TEST(Cost, Select) {
  Operand bytes = sram(0, {100, 8});
  Operand halves = sram(0, {100, 8}, I16);
  EXPECT_EQ(cost(selectOp(bytes, bytes, bytes, bytes)), 16 + 13);
  EXPECT_EQ(cost(selectOp(bytes, halves, halves, halves)), 16 + 25);
  EXPECT_EQ(cost(selectOp(bytes, halves, halves, halves), "v3"), 16 + 50);
  EXPECT_EQ(cost(selectOp(bytes, bytes, sram(0, {100, 8}, U8, {16, 1}), bytes)), 16 + 100);
}

TEST(Cost, ConditionOfASelectIsAStream) {
  Operand bytes = sram(0, {100, 8});
  EXPECT_EQ(cost(selectOp(sram(0, {100, 8}, I32), bytes, bytes, bytes)), 16 + 50);
  EXPECT_EQ(cost(selectOp(sram(0, {100, 8}, U8, {16, 1}), bytes, bytes, bytes)), 16 + 100);
}

TEST(Cost, FilterIsCostedAsFull) {
  // It writes 101 rows of 40 bytes, whatever passes.
  for (int64_t threshold : {INT32_MIN, INT32_MAX}) {
    Build filter = filterOp(sram(0, {100, 10}, I32), threshold, sram(0, {101, 10}, I32));
    EXPECT_EQ(cost(filter), 16 + 64);
    EXPECT_EQ(cost(filter, "tiny"), 16 + 253);
  }
}

TEST(Cost, ResizePaysForTheWrittenStreamTimesItsTaps) {
  auto resize = [](int64_t inputRows, int64_t taps, DType output) {
    return resizeOp(sram(0, {inputRows, 10, 8}), sram(0, {10, 1 + taps}, I32),
                    sram(0, {10, 10, 8}, output));
  };
  EXPECT_EQ(cost(resize(5, 1, U8)), 16 + 13);
  EXPECT_EQ(cost(resize(5, 4, U8)), 16 + 13 * 4);
  EXPECT_EQ(cost(resize(500, 4, U8)), 16 + 13 * 4);
  EXPECT_EQ(cost(resize(5, 2, I16)), 16 + 25 * 2);
  EXPECT_EQ(cost(resize(5, 2, U8), "tiny"), 16 + 50 * 2);
}

TEST(Cost, Pool) {
  Build pool = vectorOp(Opcode::Pool, sram(0, {21, 21, 8}), sram(0, {10, 10, 8}));
  EXPECT_EQ(cost(pool.set(&Command::window, {{3, 3}, {2, 2}})), 16 + 13 * 9);
}

TEST(Cost, Transpose) {
  auto transpose = [](int64_t rows, int64_t columns, DType type) {
    Dims shape = {3, rows, columns};
    return vectorOp(Opcode::Transpose, sram(0, shape, type, {rows * columns, 1, rows}),
                    sram(0, shape, type));
  };
  EXPECT_EQ(cost(transpose(64, 64, U8)), 16 + 3 * 128);
  EXPECT_EQ(cost(transpose(65, 130, U8)), 16 + 3 * 2 * 3 * 128);
  EXPECT_EQ(cost(transpose(64, 64, I16)), 16 + 3 * 2 * 128);
}

TEST(Cost, DmaBetweenSrams) {
  EXPECT_EQ(cost(dmaLoad(sram(0, {10, 65}), sram(0, {10, 65}))), 8 + 11);
  EXPECT_EQ(cost(dmaStore(sram(0, {10, 65}), sram(0, {10, 65}, U8, {70, 1}))), 8 + 10 * 2);
}

TEST(Cost, DmaPaysForWholeBursts) {
  EXPECT_EQ(traffic(dmaLoad(dram(0, {64}), sram(1, {64}))), 64);
  EXPECT_EQ(traffic(dmaLoad(dram(1, {64}), sram(0, {64}))), 128);
  EXPECT_EQ(traffic(dmaStore(sram(0, {64}), dram(1, {64})), "tiny"), 80);
  EXPECT_EQ(traffic(dmaLoad(dram(0, {8, 8}), sram(0, {8, 8}, U8, {16, 1}))), 8 * 64);
  EXPECT_EQ(traffic(dmaLoad(dram(0, {640}), inCores(0b111, sram(0, {640})))), 640);
}

TEST(Cost, EachGatheredRowStartsABurst) {
  auto fiveRows = [](int64_t address, int64_t width, DType type = U8, int64_t tables = 1) {
    return dmaGather(dram(address, {tables, 1000, width}, type), sram(0, {5}, I32),
                     sram(64, {tables, 5, width}, type));
  };
  EXPECT_EQ(traffic(fiveRows(0, 1)), 5 * 64);
  EXPECT_EQ(traffic(fiveRows(1, 64)), 5 * 64);
  EXPECT_EQ(traffic(fiveRows(0, 65)), 5 * 128);
  EXPECT_EQ(traffic(fiveRows(0, 65), "tiny"), 5 * 80);
  EXPECT_EQ(traffic(fiveRows(0, 33, I16)), 5 * 128);
  EXPECT_EQ(traffic(fiveRows(0, 64, U8, 3)), 3 * 5 * 64);
}

TEST(Cost, BurstsEqualThoseCountedRunByRun) {
  Target target = loadTarget("tiny");
  forEachSeed(300, [&](Random &random) {
    Dims shape = random.shape(4, 9);
    Dims whole = {shape[0], shape[1] + 1, shape[2] + 2, shape[3] + random.between(1, 20)};
    Operand from = dram(2 * random.between(0, 40), shape, I16, Layout::rowMajor(whole).strides());
    int64_t bursts = 0;
    forEachIndex(DimsRef(shape).drop_back(), [&](const Dims &index) {
      int64_t first = from.address + 2 * from.layout.offsetOf(index);
      bursts += (first + 2 * shape[3] - 1) / 16 - first / 16 + 1;
    });
    EXPECT_EQ(dramBytes(target, dmaLoad(from, sram(0, shape, I16))), 16 * bursts);
  });
}

TEST(Cost, Nop) {
  EXPECT_EQ(cost(nop(Engine::Matrix)), 128);
  EXPECT_EQ(cost(nop(Engine::Vector)), 16);
  EXPECT_EQ(cost(nop(Engine::Load)), 8);
  EXPECT_EQ(cost(nop(Engine::Store)), 8);
}

} // namespace
} // namespace dx
