// Timing at its edges, worked out by hand.
#include "simulator/timing.h"
#include "tests/targets/commands.h"

namespace dx {
namespace {

using enum Engine;
using testing::FieldsAre;

/// Times commands, given core by core, as if each took one write and the last took `lastWrites`.
/// So a core's first is queued at cycle 122 on m1. On tiny it is at 43, and the next at 45.
std::vector<Timing::Span> spansOf(const char *target, const std::vector<Command> &commands,
                                  int64_t lastWrites = 1) {
  proto::Program program = encode(target, commands);
  std::vector<Instruction> instructions = decode(program);
  for (Instruction &instruction : instructions)
    instruction.writes = 1;
  instructions.back().writes = lastWrites;
  return timeProgram(program, instructions).spans;
}

Build loadOf(int64_t bytes) { return dmaLoad(dram(0, {bytes}), sram(0, {bytes})); }

TEST(Timing, ManualsExample) {
  proto::Program program = encode("tiny", {loadOf(64)});
  Timing timing = timeProgram(program, decode(program));
  EXPECT_THAT(timing.spans[0], FieldsAre(61, 61, 117));
  EXPECT_EQ(timing.cycles, 117);
  EXPECT_EQ(timing.dramBytes, 56 + 64);
}

TEST(Timing, EnginesOverlapButTheirOwnCommandsDoNot) {
  auto spans = spansOf("tiny", {nop(Vector), nop(Vector), nop(Matrix)});
  EXPECT_THAT(spans[0], FieldsAre(43, 43, 59));
  EXPECT_THAT(spans[1], FieldsAre(45, 59, 75));
  EXPECT_THAT(spans[2], FieldsAre(47, 47, 79));
}

TEST(Timing, SignalTakesOneCycleOrEight) {
  auto spans = spansOf("m1", {nop(Vector).signal(5).signal(5, 1), nop(Matrix).wait(5),
                              nop(Matrix).wait(5).onCore(1)});
  EXPECT_EQ(spans[0].end, 138);
  EXPECT_EQ(spans[1].start, 139);
  EXPECT_EQ(spans[2].start, 146);
}

TEST(Timing, LoadWinsASemaphoreBeforeVector) {
  auto spans =
      spansOf("tiny", {nop(Matrix).signal(0), nop(Vector).wait(0), nop(Load).wait(0).signal(0)});
  EXPECT_THAT(spans[2], FieldsAre(47, 76, 84));
  EXPECT_EQ(spans[1].start, 85);
}

/// A command that ends at cycle 1059 on tiny, and sixteen more for the same queue.
std::vector<Command> overfullQueue() {
  std::vector<Command> commands(17, nop(Vector));
  commands[0] = vectorOp(Opcode::Copy, sram(0, {16000}), sram(0, {16000}));
  return commands;
}

TEST(Timing, SeventeenthCommandStallsTheProcessor) {
  std::vector<Command> commands = overfullQueue();
  commands.push_back(nop(Matrix));
  auto spans = spansOf("tiny", commands);
  EXPECT_EQ(spans[0].end, 1059);
  EXPECT_EQ(spans[15].queued, 73);
  EXPECT_EQ(spans[16].queued, 1059);
  EXPECT_EQ(spans[17].queued, 1060);
}

TEST(Timing, ProcessorFetchesSixteenAhead) {
  std::vector<Command> commands = overfullQueue();
  commands.insert(commands.end(), 15, nop(Matrix));
  EXPECT_EQ(spansOf("tiny", commands, 100).back().queued, 1059 + 14 + 100);
  // One further on, its 800 bytes are fetched only once the stall is over.
  commands.push_back(nop(Matrix));
  EXPECT_EQ(spansOf("tiny", commands, 100).back().queued, 1059 + 200 + 100);
}

TEST(Timing, QueuedTransfersOverlapTheirLatencies) {
  auto spans = spansOf("tiny", {loadOf(64), loadOf(64)});
  EXPECT_THAT(spans[0], FieldsAre(43, 43, 43 + 40 + 16));
  EXPECT_THAT(spans[1], FieldsAre(45, 45, 99 + 16));
  EXPECT_THAT(spansOf("tiny", {loadOf(64).signal(0), loadOf(64).wait(0)})[1],
              FieldsAre(45, 100, 100 + 40 + 16));
}

TEST(Timing, GatherPaysTheLatencyOnceAndABurstForEachRow) {
  Build gather = dmaGather(dram(0, {100, 3}), sram(0, {5}, DType::I32), sram(64, {5, 3}));
  EXPECT_THAT(spansOf("tiny", {gather})[0], FieldsAre(43, 43, 43 + 40 + 5 * 16 / 4));
}

TEST(Timing, CoresShareDram) {
  EXPECT_EQ(spansOf("m1", {loadOf(6400)})[0].end, 242 + 6400 / 40);
  auto spans = spansOf("m1", {loadOf(6400), loadOf(3200).onCore(1)});
  EXPECT_EQ(spans[1].end, 242 + 3200 / 20);
  EXPECT_EQ(spans[0].end, 242 + 3200 / 20 + 3200 / 40);
}

TEST(Timing, TransferTakesAtMost64BytesACycle) {
  proto::Program program = encode("m1", {loadOf(6400)});
  program.mutable_target()->set_dram_bytes_per_cycle(1000);
  Timing::Span span = timeProgram(program, decode(program)).spans[0];
  EXPECT_EQ(span.end - span.start, 120 + 100);
}

} // namespace
} // namespace dx
