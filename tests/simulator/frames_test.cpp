// Programs that compute several samples in one run.
#include "tests/simulator/programs.h"

namespace dx {
namespace {

constexpr int64_t kStride = 64;

/// Three frames. Each of the first `cores` cores takes one, and adds ten times its number.
proto::Program framePerCore(int cores = 3) {
  std::vector<Command> commands;
  for (int core = 0; core < cores; ++core) {
    Command add =
        copyBytes(0, 0).set(&Command::stage, {.zeroPoint = int64_t{10} * core}).wait(0).signal(1);
    for (Command command : std::vector<Command>{fetch(kInput + core * kStride, 0).signal(0), add,
                                                deliver(0, 4, kOutput + core * kStride).wait(1)}) {
      command.core = core;
      for (Signal &signal : command.signals)
        signal.core = core;
      for (Operand &operand : command.operands)
        operand.cores <<= core;
      commands.push_back(command);
    }
  }
  proto::Program program = programOf(commands);
  setFrames(program, 3, kStride);
  return program;
}

TEST(Frames, EachSampleHasItsOwn) {
  EXPECT_EQ(runFrames(framePerCore(), {{1, 1, 1, 1}, {2, 2, 2, 2}, {3, 4, 5, 6}}),
            (std::vector<Values>{{1, 1, 1, 1}, {12, 12, 12, 12}, {23, 24, 25, 26}}));
}

TEST(Frames, SpareOnesRepeatTheSamples) {
  EXPECT_EQ(runFrames(framePerCore(), {{1, 1, 1, 1}, {2, 2, 2, 2}}),
            (std::vector<Values>{{1, 1, 1, 1}, {12, 12, 12, 12}, {21, 21, 21, 21}}));
  EXPECT_EQ(run(framePerCore()), (Values{1, 2, 3, 4}));
}

TEST(Frames, RefusesTooManySamplesAndNone) {
  EXPECT_ERROR(runFrames(framePerCore(), std::vector<Values>(4, Values(4))),
               "1 to 3 samples, not 4");
  EXPECT_ERROR(runFrames(framePerCore(), {}), "1 to 3 samples, not 0");
}

TEST(Frames, ErrorsNameTheirSample) {
  EXPECT_ERROR(runFrames(framePerCore(), {Values(4), Values(5)}, {"good.npy", "long.npy"}),
               "long.npy");
}

TEST(Frames, EveryOneMustBeWritten) {
  EXPECT_ERROR(run(framePerCore(2)), "unwritten memory by the host, in output 'y' (frame 2)");
}

TEST(Frames, RefusesDamagedValues) {
  auto runWith = [](int64_t frames, int64_t stride) {
    proto::Program program = framePerCore();
    setFrames(program, frames, stride);
    run(program);
  };
  EXPECT_ERROR(runWith(-1, kStride), "it has -1 frames");
  EXPECT_ERROR(runWith(INT64_MAX, kStride), "a run has from 1 to 256");
  for (int64_t stride : {int64_t{0}, int64_t{3}, -kStride, INT64_MAX})
    EXPECT_ERROR(runWith(3, stride), "description of 'x' is damaged");
  EXPECT_ERROR(runWith(3, 512), "out of range by 'y' (frame 2)");

  proto::Program program = framePerCore();
  program.mutable_inputs(0)->set_storage(proto::I16);
  program.mutable_inputs(0)->set_frame_stride(9);
  EXPECT_ERROR(run(program), "'x' (frame 1) is not aligned");
}

} // namespace
} // namespace dx
