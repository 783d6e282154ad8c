#include "profiler/counters.h"
#include "profiler/profile.h"
#include "targets/cost.h"
#include "tests/simulator/programs.h"

namespace dx {
namespace {

using testing::ElementsAre;

/// GoogleTest's fixtures have a member called Run.
using TimedRun = Run;

/// A wait lasts exactly as long as its rule says.
void expectExplained(const Run &run, const Charge &charge) {
  const Event &event = run.events[charge.index];
  if (!charge.wait && event.resource == Resource::Dram)
    EXPECT_THAT(charge.cycles(), testing::Gt(0));
  else if (!charge.wait)
    EXPECT_EQ(std::pair(charge.begin, charge.end), std::pair(event.begin, event.end));
  else if (charge.wait == Wait::RegisterWrites)
    EXPECT_EQ(charge.cycles(), run.instructions[charge.index].writes);
  else if (charge.wait == Wait::Signal)
    EXPECT_THAT(charge.cycles(), testing::AnyOf(kLocalSignalCycles, kRemoteSignalCycles));
  else if (charge.wait == Wait::DramLatency)
    EXPECT_EQ(charge.cycles(), run.target().dram_latency());
  else
    EXPECT_EQ(charge.end, run.timing.fetched[charge.index]);
}

TEST(CriticalPath, HasEachCycleOfRandomProgramsOnce) {
  CountBy<Wait, kWaits> seen;
  forEachSeed(150, [&](Random &random) {
    const char *target = random.pick({"m1", "v3", "tiny"});
    proto::Program program = encode(target, randomCommands(random, loadTarget(target)));
    program.mutable_target()->set_sram_bytes(1 << 22);
    program.set_dram_bytes(1 << 22);
    std::optional<TimedRun> run;
    try {
      run.emplace(program);
    } catch (const Error &error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("deadlock"));
      return;
    }
    int64_t now = 0;
    for (const Charge &charge : criticalPathOf(*run)) {
      ASSERT_EQ(std::exchange(now, charge.end), charge.begin);
      expectExplained(*run, charge);
      if (charge.wait)
        ++seen[*charge.wait];
    }
    EXPECT_EQ(now, run->timing.cycles);
  });
  EXPECT_THAT(seen, testing::Each(testing::Gt(20)));
}

TEST(CriticalPath, PassesWorkThatIsHidden) {
  Operand wide = sram(4096, {1, 1, 1, 64000});
  proto::Program program = programOf({vectorOp(Opcode::Copy, wide, wide).signal(0),
                                      fetch(kInput, 0).signal(1), deliver(0).wait(0).wait(1)});
  TimedRun run(program);
  std::vector<std::pair<size_t, int64_t>> work;
  for (const Charge &charge : criticalPathOf(run))
    if (!charge.wait)
      work.emplace_back(charge.index, charge.cycles());
  EXPECT_THAT(work, ElementsAre(std::pair(0, 16 + 1000), std::pair(2, 2)));
  // The first fetch and the store each wait for DRAM.
  EXPECT_EQ(Profile(run).waits[Wait::DramLatency], 2 * 120);
}

TEST(CriticalPath, ChargesTheTransfersThatShareDram) {
  proto::Program program =
      programOf({fetch(0, 0, 64000), fetch(0, 0, 32000).onCore(1)}, std::string(64000, 'c'));
  program.set_dram_bytes(64000 + kDramEnd);
  program.clear_inputs();
  program.clear_outputs();
  TimedRun run(program);
  std::array<int64_t, 2> charged{};
  for (const Charge &charge : criticalPathOf(run))
    charged.at(charge.index) += charge.wait ? 0 : charge.cycles();
  EXPECT_EQ(charged[0], 64000 / 40);
  EXPECT_NEAR(charged[1], 32000.0 / 40, 1);
}

TEST(CriticalPath, OfNoCommandsIsEmpty) {
  proto::Program program = programOf({});
  TimedRun run(program);
  EXPECT_TRUE(Profile(run).path.empty());
  EXPECT_TRUE(countersOf(run).time.empty());
}

/// Through DRAM at 3500, and with 100 bytes of constants of which 40 are read.
proto::Program spillingProgram() {
  return programOf(
      {fetch(0, 512, 100), fetch(kInput, 0).signal(0), deliver(0, 4, 3500).wait(0).signal(1),
       fetch(3500, 64).wait(1).signal(2),
       vectorOp(Opcode::Copy, bytesAt(512, {40}), bytesAt(1024, {40})).wait(2).signal(3),
       deliver(64).wait(3)},
      std::string(128, 'c'));
}

TEST(Events, TellWeightsPortsAndSpillsApart) {
  proto::Program program = spillingProgram();
  std::vector<Cargo> cargo;
  for (const Event &event : TimedRun(program).events)
    cargo.push_back(event.cargo);
  EXPECT_THAT(cargo, ElementsAre(Cargo::Weights, Cargo::Port, Cargo::Spill, Cargo::Spill,
                                 Cargo::None, Cargo::Port));
}

TEST(Counters, CountBytesFromTheirWriteToTheirLastRead) {
  proto::Program program = spillingProgram();
  TimedRun run(program);
  Counters counters = countersOf(run);
  ASSERT_EQ(std::ssize(counters.time), run.timing.cycles);
  std::vector<int64_t> live = counters.sramBytes[0];
  live.erase(llvm::unique(live), live.end());
  EXPECT_THAT(live, ElementsAre(0, 40, 44, 40, 44, 4));
  EXPECT_THAT(counters.sramBytes[1], testing::Each(0));
  EXPECT_NEAR(std::accumulate(counters.dramRate.begin(), counters.dramRate.end(), 0.0),
              static_cast<double>(run.timing.dramBytes), 1e-6);
  EXPECT_THAT(counters.dramRate, testing::Each(testing::Le(40 + 1e-6)));
}

} // namespace
} // namespace dx
