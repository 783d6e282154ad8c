#include "support/limits.h"
#include "tests/targets/commands.h"

namespace dx {
namespace {

using testing::ElementsAre;

Build copyOf(int64_t bytes) { return vectorOp(Opcode::Copy, sram(0, {bytes}), sram(64, {bytes})); }

TEST(Encoding, DecodingGivesTheCommandsBack) {
  for (const char *name : {"m1", "v3"})
    forEachSeed(10, [&](Random &random) {
      Target target = loadTarget(name);
      std::vector<Command> commands;
      for (int i = 0; i < 100; ++i) {
        Build command = randomCommand(random, target);
        for (int64_t n = random.between(0, kMaxWaits); n > 0; --n)
          command.wait(random.between(0, 63));
        for (int64_t n = random.between(0, kMaxSignals); n > 0; --n)
          command.signal(random.between(0, 63), random.between(0, target.cores() - 1));
        commands.push_back(command);
      }
      std::vector<Instruction> decoded = decode(encode(name, commands));
      std::ranges::stable_sort(commands, {}, &Command::core);
      ASSERT_EQ(decoded.size(), commands.size());
      for (auto [got, wanted] : llvm::zip(decoded, commands))
        ASSERT_TRUE(got.command == wanted) << got.command.str() << "\n" << wanted.str();
    });
}

TEST(Encoding, MapsDiffer) {
  EXPECT_NE(encode("m1", {copyOf(8)}).streams(0).SerializeAsString(),
            encode("v3", {copyOf(8)}).streams(0).SerializeAsString());
}

TEST(Encoding, WritesOnlyChangedRegistersAndTheStart) {
  proto::Program program = encode("m1", {copyOf(8), copyOf(8), copyOf(9)});
  // The vector engine's START, its input's and its output's SIZE3, and START again.
  EXPECT_THAT(llvm::ArrayRef(program.streams(0).words().data(), program.streams(0).words_size())
                  .take_back(8),
              ElementsAre(0xc00, 1, 0xc50, 9, 0xc90, 9, 0xc00, 1));
  EXPECT_THAT(llvm::to_vector(llvm::map_range(decode(program), [](auto &i) { return i.writes; })),
              ElementsAre(7, 1, 3));
}

TEST(Encoding, ValueMustFitItsField) {
  EXPECT_EQ(decode(encode("v3", {copyOf((1 << 22) - 1)}))[0].command.at(Slot::Input).bytes(),
            (1 << 22) - 1);
  EXPECT_ERROR(encode("v3", {copyOf(1 << 22)}),
               "does not fit the register field vector.input.size3");
  EXPECT_ERROR(encode("m1", {copyOf(8).set(&Command::inputZero, 1LL << 31)}), "input_zero");
  EXPECT_ERROR(encode("m1", {dmaLoad(dram(-4, {4}), sram(0, {4}))}), "load.input.address");
}

TEST(Encoding, FifthSemaphoreIsNotDropped) {
  EXPECT_ERROR(encode("m1", {copyOf(8).wait(0).wait(1).wait(2).wait(3).wait(4)}), "at most four");
  EXPECT_ERROR(encode("m1", {copyOf(8).signal(0).signal(1).signal(2).signal(3).signal(4)}),
               "at most four");
}

TEST(Encoding, RefusedCommandLeavesNoTrace) {
  proto::Program program = encode("m1", {});
  Encoder encoder(program);
  EXPECT_ERROR(encoder.append({copyOf(1 << 24).wait(3)}), "does not fit");
  encoder.append({copyOf(8).wait(3)});
  EXPECT_TRUE(decode(program).at(0).command == copyOf(8).wait(3));
}

TEST(Encoding, RefusesDamagedStreams) {
  auto decodeWith = [](std::vector<uint32_t> words) {
    proto::Program program = encode("m1", {copyOf(8)});
    program.mutable_streams(0)->mutable_words()->Add(words.begin(), words.end());
    return decode(program);
  };
  EXPECT_ERROR(decodeWith({0xffff0, 1}), "no register at 0xffff0");
  EXPECT_ERROR(decodeWith({0xc50, 9}), "ends in the middle of a command");
  EXPECT_ERROR(decodeWith({0xc00, 15}), "15 is not a valid opcode");
  EXPECT_ERROR(decodeWith({0xc00, 2}), "command 1 of core 0 (vector.dense) is not valid");
}

TEST(Encoding, RefusesCommandsThatBreakRules) {
  auto check = [](const Command &command) { return decode(encode("m1", {command})); };
  Operand bytes = sram(0, {4, 8});
  Operand words = sram(0, {4, 8}, DType::I32);
  EXPECT_ERROR(check(dmaLoad(bytes, dram(0, {4, 8}))), "a load reads DRAM");
  EXPECT_ERROR(check(dmaStore(bytes, inCores(0b110, bytes))), "to one SRAM");
  EXPECT_ERROR(check(dmaLoad(dram(0, {8, 4}), bytes)), "one shape and type");
  EXPECT_ERROR(check(vectorOp(Opcode::Copy, sram(1, {4, 8}, DType::I16), bytes)), "not aligned");
  EXPECT_ERROR(check(vectorOp(Opcode::Copy, sram(0, {4, 8}, DType::U8, {1, 4}), bytes)),
               "contiguous channels");
  EXPECT_ERROR(check(vectorOp(Opcode::Copy, bytes, sram(0, {4, 8}, DType::U8, {0, 1}))),
               "could write an element twice");
  EXPECT_ERROR(check(copyOf(8).withList(Slot::Scale, 0, 7)), "one for each channel");
  EXPECT_ERROR(check(copyOf(8).withList(Slot::Table, 0, 512)), "513 knots");
  EXPECT_ERROR(check(copyOf(8).set(&Command::inputZero, 256)), "zero point outside its type");
  EXPECT_ERROR(check(copyOf(8).wait(64)), "64 semaphores");
  EXPECT_ERROR(check(matrixOp(Opcode::Dense, words, sram(0, {8, 1, 1, 8}), bytes)),
               "a type that the engine does not take");
  EXPECT_ERROR(check(matrixOp(Opcode::Dense, bytes, sram(0, {8, 1, 1, 9}), bytes)), "groups");
}

TEST(Encoding, TooManyCommandsAreRefusedUndecoded) {
  proto::Program program = encode("tiny", {nop(Engine::Vector)});
  auto &words = *program.mutable_streams(0)->mutable_words();
  std::array start = {words[words.size() - 2], words[words.size() - 1]};
  for (int64_t count = 0; count < kMostCommands; ++count)
    words.Add(start.begin(), start.end());
  EXPECT_ERROR(decode(program), "10,000,001 commands");
}

} // namespace
} // namespace dx
