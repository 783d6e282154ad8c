// Target files and program files.
#include "targets/program.h"
#include "tests/targets/commands.h"

namespace dx {
namespace {

Dims figuresOf(const Target &t) {
  return {t.cores(),
          t.clock_mhz(),
          t.matrix_inputs(),
          t.matrix_outputs(),
          t.vector_lanes(),
          t.sram_bytes() >> 10,
          t.dram_bytes_per_cycle(),
          t.dram_latency(),
          t.dram_burst_bytes(),
          t.dram_bytes() >> 20};
}

TEST(TargetFiles, BuiltInsHaveTheManualsFigures) {
  EXPECT_THAT(builtinTargets(), testing::ElementsAre("m1", "tiny", "v3"));
  EXPECT_EQ(figuresOf(loadTarget("m1")), (Dims{3, 1000, 64, 64, 64, 2048, 40, 120, 64, 4096}));
  EXPECT_EQ(figuresOf(loadTarget("v3")), (Dims{1, 1000, 64, 32, 32, 1024, 12, 120, 64, 2048}));
  EXPECT_EQ(figuresOf(loadTarget("tiny")), (Dims{1, 400, 16, 16, 16, 64, 4, 40, 16, 256}));
}

/// Loads the manual's example of a target file, with one piece of its text replaced.
Target loadExample(std::string_view from = "", std::string_view to = "") {
  auto manual = readFile("docs/npu.md", "manual");
  std::string text = manual->getBuffer().split("```textproto\n").second.split("```").first.str();
  TemporaryFolder folder;
  return loadTarget(folder.write("own.textproto", text.replace(text.find(from), from.size(), to)));
}

TEST(TargetFiles, ManualsExampleLoads) {
  Target target = loadExample();
  EXPECT_EQ(figuresOf(target), (Dims{2, 800, 32, 32, 32, 512, 16, 100, 32, 1024}));
  EXPECT_EQ(target.register_map().SerializeAsString(),
            loadTarget("m1").register_map().SerializeAsString());
}

TEST(TargetFiles, MistakesAreNamed) {
  EXPECT_ERROR(loadTarget("m2"), "choose from m1, tiny, v3");
  EXPECT_ERROR(loadExample("clock_mhz", "clock"), "line 3");
  EXPECT_ERROR(loadExample("cores: 2", "cores: 17"), "own.textproto: the target's cores is 17");
  EXPECT_ERROR(loadExample("vector_lanes: 32", ""), "vector_lanes is 0");
  EXPECT_ERROR(loadExample("\"m1\"", "\"m2\""), "no register map");
}

TEST(TargetFiles, MistakesInRegisterMapsAreNamed) {
  auto use = [](const std::string &registers) {
    proto::Program program;
    *program.mutable_target() = loadExample("register_map_of: \"m1\"",
                                            "register_map { instance { name: 'vector' block: 'b' } "
                                            "block { name: 'b' " +
                                                registers + " } }");
    Encoder(program).append({nop(Engine::Vector)});
  };
  EXPECT_ERROR(use("register { name: 'A' } register { name: 'B' }"), "two registers");
  EXPECT_ERROR(use("register { field { name: 'f' bit: 30 width: 3 } }"), "within 32 bits");
  EXPECT_ERROR(use("register { field { name: 'f' width: 3 } field { name: 'g' bit: 2 width: 1 } }"),
               "shares its bits");
  EXPECT_ERROR(use(""), "lacks the field vector.opcode");
}

proto::Program smallProgram() {
  proto::Program program = encode("tiny", {dmaLoad(dram(0, {4}), sram(0, {4}))});
  program.set_constants("abcd");
  // Without its map the file is short enough to cut at every byte.
  program.mutable_target()->clear_register_map();
  return program;
}

TEST(ProgramFiles, ReadBackWholeOrNotAtAll) {
  TemporaryFolder folder;
  proto::Program program = smallProgram();
  std::string bytes = serializeProgram(program);
  EXPECT_EQ(readProgram(folder.write("whole.npu", bytes)).SerializeAsString(), bytes);
  for (size_t length = 0; length < bytes.size(); ++length)
    EXPECT_ERROR(readProgram(folder.write("cut.npu", bytes.substr(0, length))), "cut short");
}

TEST(ProgramFiles, VersionOneStillOpens) {
  Command load = dmaLoad(dram(0, {4}), sram(0, {4}));
  proto::Program program = encode("m1", {load});
  // Its register map had no place for a gather's indices.
  auto &instances = *program.mutable_target()->mutable_register_map()->mutable_instance();
  auto indices = llvm::find_if(instances, [](auto &each) { return each.name() == "load.other"; });
  ASSERT_NE(indices, instances.end());
  instances.erase(indices);
  serializeProgram(program);
  program.set_format_version(1);

  TemporaryFolder folder;
  proto::Program old = readProgram(folder.write("old.npu", program.SerializeAsString()));
  EXPECT_EQ(old.format_version(), 1);
  EXPECT_EQ(decode(old).at(0).command.str(), load.str());
}

TEST(ProgramFiles, RefusesOtherVersionsAndOtherFiles) {
  TemporaryFolder folder;
  proto::Program program = smallProgram();
  serializeProgram(program);
  program.set_format_version(4);
  EXPECT_ERROR(readProgram(folder.write("new.npu", program.SerializeAsString())),
               "it has format version 4, and this dx_com reads up to version 3");
  program.clear_format_version();
  EXPECT_ERROR(readProgram(folder.write("none.npu", program.SerializeAsString())), "version 0");
  EXPECT_ERROR(readProgram(folder.write("text.npu", "hello")), "not a .npu file");
  EXPECT_ERROR(readProgram(folder.path() / "missing.npu"), "cannot read the program");
}

} // namespace
} // namespace dx
