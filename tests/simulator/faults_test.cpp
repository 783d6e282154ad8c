// Each fault in the manual, beside the nearest program that is right.
#include "tests/simulator/programs.h"

namespace dx {
namespace {

using enum Engine;

const Values kUnchanged = {1, 2, 3, 4};

Values runCommands(const std::vector<Command> &commands) { return run(programOf(commands)); }

TEST(Faults, MissingWaitIsARaceEvenWhenTimingIsLucky) {
  std::vector<Command> commands = {fetch(kInput, 0).signal(0)};
  commands.insert(commands.end(), 100, nop(Store));
  commands.push_back(deliver(0).wait(0));
  EXPECT_EQ(runCommands(commands), kUnchanged);

  commands.back().waits.clear();
  proto::Program program = programOf(commands);
  Timing timing = timeProgram(program, decode(program));
  ASSERT_LT(timing.spans.front().end, timing.spans.back().start);
  program.add_layers()->add_nodes("conv1");
  EXPECT_ERROR(run(program), "race between command 0 of core 0 (load.copy, node 'conv1') and "
                             "command 101 of core 0 (store.copy");
}

TEST(Faults, OverwritingWhatIsStillReadIsARace) {
  auto thenRun = [](const Command &last) {
    return runCommands({fetch(kInput, 0).signal(0), deliver(0).wait(0).signal(1), last});
  };
  EXPECT_EQ(thenRun(fetch(kInput, 3).wait(1)), kUnchanged);
  EXPECT_EQ(thenRun(fetch(kInput, 4)), kUnchanged);
  EXPECT_ERROR(thenRun(fetch(kInput, 3)), "race between");
}

TEST(Faults, InterleavedWritesDoNotRace) {
  auto fromCore = [](int core, int64_t to) {
    return std::vector<Command>{
        fetch(kInput + 2 * core, 0, 2).signal(0, core).onCore(core),
        dmaStore(bytesAt(0, {2}), dram(to, {2}, DType::I8, {2})).wait(0).onCore(core)};
  };
  auto both = [&](int64_t second) {
    std::vector<Command> commands = fromCore(0, kOutput);
    llvm::append_range(commands, fromCore(1, second));
    return runCommands(commands);
  };
  EXPECT_EQ(both(kOutput + 1), (Values{1, 3, 2, 4}));
  EXPECT_ERROR(both(kOutput + 2), "race between");
}

TEST(Faults, OrderPassesAlongChains) {
  EXPECT_EQ(runCommands({fetch(kInput, 0), nop(Load).signal(0, 1),
                         nop(Matrix).wait(0).signal(1).onCore(1), nop(Store).wait(1), deliver(0)}),
            kUnchanged);
}

TEST(Faults, WaitProvesOnlySignalsThatNoOtherEngineCouldSupply) {
  auto thenRun = [](const Command &last) {
    return runCommands({fetch(kInput, 0).signal(0), nop(Vector).signal(0), last});
  };
  EXPECT_EQ(thenRun(deliver(0).wait(0).wait(0)), kUnchanged);
  EXPECT_ERROR(thenRun(deliver(0).wait(0)), "race between");
}

TEST(Faults, OneWaitProvesOnlyTheFirstSignal) {
  EXPECT_ERROR(runCommands({nop(Load).signal(0), fetch(kInput, 0).signal(0), deliver(0).wait(0)}),
               "race between");
}

TEST(Faults, MulticastRacesInEachCore) {
  Build load = dmaLoad(dram(kInput, {4}, DType::I8), inCores(0b101, bytesAt(0)));
  EXPECT_ERROR(runCommands({load.signal(0), deliver(0).wait(0), fetch(kInput, 0).onCore(2)}),
               "core 2's SRAM");
}

TEST(Faults, GatherRacesWithAWriteToAnyRowOfItsTable) {
  // Core 0 gathers the first of the input's four rows, and core 1 overwrites one byte.
  auto overwriting = [](int64_t row, bool waits) {
    Build gather =
        dmaGather(dram(kInput, {4, 1}, DType::I8), sram(0, {1}, DType::I32), bytesAt(8, {1}));
    Build write = deliver(0, 1, kInput + row).wait(0).onCore(1);
    return run(programOf({fetch(0, 0), gather.signal(0).signal(1, 1), deliver(8, 1).wait(0),
                          fetch(0, 0, 1).signal(0, 1).onCore(1), waits ? write.wait(1) : write},
                         constantsOf<int32_t>({0}), 1));
  };
  for (int64_t row = 0; row < 4; ++row) {
    EXPECT_EQ(overwriting(row, true), Values{1});
    EXPECT_ERROR(overwriting(row, false), "race between");
  }
  EXPECT_EQ(overwriting(4, false), Values{1});
}

TEST(Faults, OutputOverlapsInputOnlyAsTheSameView) {
  auto through = [](int64_t address) {
    return runCommands({fetch(kInput, 0).signal(0), copyBytes(0, address).wait(0).signal(1),
                        deliver(address).wait(1)});
  };
  EXPECT_EQ(through(0), kUnchanged);
  EXPECT_ERROR(through(3), "its output overlaps its input");
}

TEST(Faults, AccessOutOfRange) {
  auto through = [](int64_t address) {
    return run(
        programOf({fetch(kInput, address).signal(0), deliver(address).wait(0)}, "", 4, "tiny"));
  };
  EXPECT_EQ(through(65532), kUnchanged);
  EXPECT_ERROR(through(65533), "access out of range by command 0 of core 0");
  EXPECT_ERROR(runCommands({fetch(kDramEnd - 3, 0)}), "of DRAM, which ends at 0xfff");
  EXPECT_ERROR(run(programOf({deliver(0, 4, 3)}, "abcd")), "where the constants end");
  EXPECT_ERROR(runCommands({dmaLoad(dram(kInput, {4}), inCores(0b1000, sram(0, {4})))}),
               "a core that does not exist");
  EXPECT_ERROR(runCommands({nop(Load).signal(0, 3)}), "signals a core that does not exist");
}

TEST(Faults, ReadOfUnwrittenMemory) {
  EXPECT_ERROR(runCommands({fetch(kInput, 0, 3).signal(0), deliver(0).wait(0)}),
               "unwritten memory by command 1 of core 0");
  EXPECT_ERROR(runCommands({fetch(kInput, 0, 5)}), "unwritten memory by command 0 of core 0");
  EXPECT_ERROR(runCommands({fetch(kInput, 0).signal(0, 1), deliver(0).wait(0).onCore(1)}),
               "unwritten memory by command 0 of core 1");
  EXPECT_ERROR(runCommands({fetch(kInput, 0).signal(0), deliver(0, 3).wait(0)}),
               "by the host, in output 'y'");
}

TEST(Faults, DeadlockInACycle) {
  EXPECT_ERROR(runCommands({nop(Matrix).wait(1).signal(2), nop(Vector).wait(2).signal(1)}),
               "command 1 of core 0 (vector.nop) waits for semaphore 2");
}

TEST(Faults, DeadlockBehindAFullQueue) {
  auto withStores = [](size_t count) {
    std::vector<Command> commands(count, nop(Store));
    commands[0] = deliver(0).wait(0);
    commands.push_back(fetch(kInput, 0).signal(0));
    return runCommands(commands);
  };
  EXPECT_EQ(withStores(16), kUnchanged);
  EXPECT_ERROR(withStores(17), "command 16 of core 0 (store.nop) waits for room in its queue");
}

TEST(Faults, BadConstantNamesItsCommand) {
  EXPECT_ERROR(run(programOf({fetch(0, 0, 12), fetch(kInput, 16).signal(0),
                              copyBytes(16, 16).withList(Slot::Scale, 0, 1).wait(0).signal(1),
                              deliver(16).wait(1)},
                             constantsOf<int32_t>({0, 1, 63}))),
               "command 2 of core 0 (vector.copy): a rescale's shift is 63");
}

TEST(Faults, WrongInputs) {
  Simulator simulator(programOf({fetch(kInput, 0).signal(0), deliver(0).wait(0)}));
  EXPECT_ERROR(simulator.run({}), "takes 1 inputs, not 0");
  EXPECT_ERROR(simulator.run({Tensor::of<float>({1, 2})}), "input 'x' has the wrong shape");
}

} // namespace
} // namespace dx
