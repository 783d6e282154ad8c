// Programs in phases, with a graph on the host between each two.
#include "tests/simulator/programs.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

namespace dx {
namespace {

using enum Engine;
using testing::FieldsAre;

constexpr int64_t kToHost = 3200;
constexpr int64_t kFromHost = 3300;

/// Negates four values.
proto::HostGraph negation() {
  constexpr const char *text = R"(
    ir_version: 8
    opset_import { version: 17 }
    graph {
      name: "negation"
      node { op_type: "Neg" input: "a" output: "b" }
      input { name: "a" type { tensor_type { elem_type: 1 } } }
      output { name: "b" type { tensor_type { elem_type: 1 } } }
    })";
  onnx::ModelProto model;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &model));
  proto::HostGraph graph;
  graph.set_model(model.SerializeAsString());
  *graph.add_inputs() = portAt("a", kToHost);
  *graph.add_outputs() = portAt("b", kFromHost);
  return graph;
}

using Commands = std::vector<Command>;

proto::Program inPhases(const std::vector<Commands> &phases, const char *target = "m1") {
  proto::Program program = programOf({}, "", 4, target);
  program.clear_streams();
  Encoder encoder(program);
  for (auto [index, commands] : llvm::enumerate(phases)) {
    if (index > 0)
      encoder.append(negation());
    for (const Command &command : commands)
      encoder.append({command});
  }
  return program;
}

/// From DRAM to DRAM, through the start of SRAM.
Commands adding(int64_t amount, int64_t from, int64_t to) {
  return {fetch(from, 0).signal(0),
          copyBytes(0, 0).set(&Command::stage, {.zeroPoint = amount}).wait(0).signal(1),
          deliver(0, 4, to).wait(1)};
}

Timing timingOf(const proto::Program &program) { return timeProgram(program, decode(program)); }

TEST(Host, ValuesPassThroughEachGraph) {
  EXPECT_EQ(run(inPhases({adding(10, kInput, kToHost), adding(1, kFromHost, kOutput)})),
            (Values{-10, -11, -12, -13}));
  EXPECT_EQ(run(inPhases({adding(10, kInput, kToHost), adding(1, kFromHost, kToHost),
                          adding(100, kFromHost, kOutput)})),
            (Values{110, 111, 112, 113}));
}

TEST(Host, GraphRunsForEachFrame) {
  // Two frames lie side by side, so that one command moves both.
  auto moving = [](int64_t from, int64_t to) -> Commands {
    return {fetch(from, 0, 8).signal(0), deliver(0, 8, to).wait(0)};
  };
  proto::Program program = inPhases({moving(kInput, kToHost), moving(kFromHost, kOutput)});
  setFrames(program, 2, 4);
  EXPECT_EQ(runFrames(program, {{1, 2, 3, 4}, {5, 6, 7, 8}}),
            (std::vector<Values>{{-1, -2, -3, -4}, {-5, -6, -7, -8}}));
  program.mutable_host(0)->mutable_outputs(0)->clear_frame_stride();
  EXPECT_ERROR(run(program), "description of 'b' is damaged");
}

TEST(Host, TimesOfPhasesAddUp) {
  EXPECT_EQ(timingOf(inPhases({{nop(Vector)}}, "tiny")).cycles, 43 + 16);
  EXPECT_EQ(timingOf(inPhases({{nop(Matrix)}}, "tiny")).cycles, 43 + 32);
  EXPECT_EQ(timingOf(inPhases({{nop(Vector)}, {nop(Matrix)}}, "tiny")).cycles, 59 + 75);
  // A phase without commands takes no time.
  EXPECT_EQ(timingOf(inPhases({{}, {nop(Vector)}, {}, {nop(Matrix)}, {}}, "tiny")).cycles, 59 + 75);
}

TEST(Host, EveryCoreWaitsForTheGraph) {
  Timing timing = timingOf(inPhases({{nop(Vector)}, {nop(Vector).onCore(2)}}));
  EXPECT_THAT(timing.spans[0], FieldsAre(122, 122, 138));
  EXPECT_THAT(timing.spans[1], FieldsAre(138 + 122, 138 + 122, 138 + 138));
}

TEST(Host, NothingRacesAcrossAGraph) {
  // No semaphore keeps the second load from what the first store reads.
  Commands first = {fetch(kInput, 0).signal(0), deliver(0, 4, kToHost).wait(0)};
  Commands second = {fetch(kFromHost, 0).signal(1), deliver(0).wait(1)};
  EXPECT_EQ(run(inPhases({first, second})), (Values{-1, -2, -3, -4}));
  llvm::append_range(first, second);
  EXPECT_ERROR(run(inPhases({first})), "race between");
}

TEST(Host, RaceAfterAGraphIsFound) {
  EXPECT_ERROR(run(inPhases({adding(0, kInput, kToHost), {fetch(kFromHost, 0), deliver(0)}})),
               "race between command 3 of core 0");
}

TEST(Host, ReadOfUnwrittenMemory) {
  Commands last = adding(0, kFromHost, kOutput);
  EXPECT_ERROR(run(inPhases({adding(0, kInput, kToHost + 1), last})),
               "unwritten memory by the host, in output 'a'");
  EXPECT_ERROR(run(inPhases({adding(0, kFromHost, kToHost), last})),
               "unwritten memory by command 0 of core 0");
}

TEST(Host, WaitForALaterPhaseIsADeadlock) {
  EXPECT_ERROR(timingOf(inPhases({{nop(Vector).wait(0)}, {nop(Matrix).signal(0)}})), "deadlock");
}

TEST(Host, RefusesGraphsOutOfOrder) {
  proto::Program program = inPhases({{nop(Load)}, {nop(Load)}, {nop(Load)}});
  EXPECT_THAT(llvm::map_to_vector(decode(program), [](auto &each) { return each.phase; }),
              testing::ElementsAre(0, 1, 2));
  proto::Program swapped = program;
  swapped.mutable_host()->SwapElements(0, 1);
  EXPECT_ERROR(decode(swapped), "not in the order of its streams");
  program.mutable_host(1)->mutable_commands_before()->RemoveLast();
  EXPECT_ERROR(decode(program), "not in the order of its streams");
}

} // namespace
} // namespace dx
