// The scheduler on a machine of its own, with no IR.
#include "codegen/schedule/solver.h"
#include "support/error.h"

#include <gmock/gmock.h>

namespace dx {
namespace {

constexpr int64_t kWidth = 1024;

class PlainCosts : public CostModel {
public:
  int64_t computeCycles(const Nest & /*nest*/, const Box &tile, bool /*compact*/) const override {
    return 20 + product(tile.shape) / 16;
  }
  int64_t dramBytes(const Placement &dram, const Layout & /*sram*/) const override {
    return dram.layout.size();
  }
  int64_t copyCycles(const Placement &view) const override { return 8 + view.layout.size() / 64; }
};

class ScheduleTest : public testing::Test {
protected:
  /// Layers on the two engines in turn, of which each needs `span` rows for one.
  Problem chain(size_t layers, int64_t rows, int64_t cores, int64_t span = 3) {
    Problem problem{
        {.cores = cores, .sramBytes = 65536, .dramBytesPerCycle = 64, .dramLatency = 10}, &costs_};
    problem.buffers.assign(layers + 1, {rows, kWidth});
    problem.buffers.front().livesInDram = problem.buffers.back().livesInDram = true;
    auto home = [&](size_t buffer) {
      return Placement{.buffer = buffer, .layout = Layout::rowMajor({rows, kWidth})};
    };
    for (size_t i = 0; i < layers; ++i)
      problem.layers.push_back({.id = i,
                                .name = "layer " + std::to_string(i),
                                .engine = i % 2 == 0 ? Engine::Matrix : Engine::Vector,
                                .loops = {{rows}, {.extent = kWidth, .smallestTile = kWidth}},
                                .firstChannelLoop = 1,
                                .inputs = {{home(i), {{0, 1, span, span / 2}, {1}}}},
                                .output = {home(i + 1), {{0}, {1}}}});
    return problem;
  }

  static int64_t storedBytes(const Schedule &schedule) {
    int64_t bytes = 0;
    for (const Schedule::Step &step : schedule.steps)
      if (!step.tile && step.sites[1].value().inDram)
        bytes += step.sites[1].value().view.layout.size();
    return bytes;
  }

  PlainCosts costs_;
};

TEST_F(ScheduleTest, GoesDepthFirstWhereTensorsDoNotFit) {
  for (int64_t cores : {1, 3}) {
    for (bool greedy : {false, true}) {
      Problem problem = chain(4, 768, cores);
      Schedule schedule = solve(problem, greedy);
      checkSchedule(problem, schedule);
      EXPECT_EQ(storedBytes(schedule), 768 * kWidth);
    }
  }
}

TEST_F(ScheduleTest, OverlapsTheEnginesOfEveryCore) {
  for (int64_t cores : {1, 3}) {
    Problem problem = chain(4, 768, cores);
    problem.machine.sramBytes *= 4;
    // One after another, the layers would take four times this.
    int64_t each = 768 * kWidth / 16 / cores;
    EXPECT_LT(solve(problem, false).cycles, 3 * each);
  }
}

TEST_F(ScheduleTest, NamesALayerThatCannotFit) {
  EXPECT_THAT([&] { solve(chain(1, 100, 1, 65), false); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("layer 0: it does not fit SRAM")));
}

TEST_F(ScheduleTest, TheCheckerFindsEachFault) {
  Problem problem = chain(2, 8, 1);
  auto faultAfter = [&](auto damage) {
    Schedule schedule = solve(problem, false);
    damage(schedule);
    try {
      checkSchedule(problem, schedule);
    } catch (const std::logic_error &error) {
      return std::string(error.what());
    }
    return std::string();
  };
  EXPECT_EQ(faultAfter([](Schedule &) {}), "");
  EXPECT_THAT(faultAfter([](Schedule &s) {
                s.steps.erase(llvm::find_if(s.steps, [](auto &step) { return step.tile; }));
              }),
              testing::HasSubstr("do not make up layer 0"));
  EXPECT_THAT(faultAfter([](Schedule &s) { s.regions[0].bytes = 1; }),
              testing::HasSubstr("leaves its region"));
  EXPECT_THAT(faultAfter([](Schedule &s) { s.regions[0].address = s.regions[1].address; }),
              testing::HasSubstr("overlap"));
}

} // namespace
} // namespace dx
