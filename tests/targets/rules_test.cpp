// Each rule of a command, beside the nearest command that is valid.
#include "tests/targets/commands.h"

namespace dx {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;

/// The rule that the command breaks, or "none".
std::string faultOf(const Command &command) { return findFault(command).value_or("none"); }

TEST(Rules, Select) {
  Operand bytes = sram(0, {4, 8});
  Build valid = selectOp(sram(0, {4, 8}, U8, {1, 0}), bytes, bytes, bytes);
  EXPECT_EQ(faultOf(valid), "none");
  EXPECT_THAT(faultOf(selectOp(bytes, sram(0, {4, 8}, I8), bytes, bytes)),
              HasSubstr("one shape and type"));
  EXPECT_THAT(faultOf(selectOp(bytes, bytes, sram(0, {4, 8}, I8), bytes)),
              HasSubstr("both choices"));
  EXPECT_THAT(faultOf(selectOp(sram(0, {8}), bytes, bytes, bytes)),
              HasSubstr("must have the output's shape"));
  EXPECT_THAT(faultOf(vectorOp(Opcode::Select, bytes, bytes).with(Slot::Other, bytes)),
              HasSubstr("has a condition"));
  EXPECT_THAT(faultOf(Build(valid).withList(Slot::Scale, 0, 1)), HasSubstr("no output stage"));
  EXPECT_THAT(faultOf(valid.set(&Command::stage, {.zeroPoint = 1})), HasSubstr("no output stage"));
}

TEST(Rules, Resize) {
  Operand input = sram(0, {2, 4, 8});
  Operand output = sram(0, {5, 4, 8});
  Operand rows = sram(0, {5, 3}, I32);
  EXPECT_EQ(faultOf(resizeOp(input, rows, output).withList(Slot::Scale, 0, 8)), "none");
  EXPECT_THAT(faultOf(vectorOp(Opcode::Resize, input, output)),
              HasSubstr("needs a second operand"));
  EXPECT_THAT(faultOf(resizeOp(input, rows, sram(0, {5, 5, 8}))), HasSubstr("changes only axis 1"));
  for (const Operand &wrong : {sram(0, {4, 3}, I32), sram(0, {5, 1}, I32), sram(0, {5, 3}, I16)})
    EXPECT_THAT(faultOf(resizeOp(input, wrong, output)), HasSubstr("a position and weights"));
}

TEST(Rules, Filter) {
  Operand input = sram(0, {4, 8}, I32);
  Build valid = filterOp(input, -7, sram(0, {5, 8}, I32));
  EXPECT_EQ(faultOf(valid), "none");
  EXPECT_THAT(faultOf(filterOp(input, 0, input)), HasSubstr("one shape and type"));
  EXPECT_THAT(faultOf(filterOp(sram(0, {4, 8}), 0, sram(0, {5, 8}))), HasSubstr("takes 32 bits"));
  EXPECT_THAT(faultOf(Build(valid).withList(Slot::Scale, 0, 1)), HasSubstr("no output stage"));
  EXPECT_THAT(faultOf(valid.set(&Command::stage, {.high = 9})), HasSubstr("no output stage"));
}

TEST(Rules, Gather) {
  Operand table = dram(0, {100, 8});
  Operand indices = sram(0, {4}, I32);
  Operand rows = sram(64, {4, 8});
  EXPECT_EQ(faultOf(dmaGather(table, indices, rows)), "none");
  EXPECT_THAT(faultOf(dmaGather(table, indices, rows).set(&Command::engine, Engine::Store)),
              HasSubstr("does not have this opcode"));
  EXPECT_THAT(faultOf(dmaGather(table, indices, sram(64, {5, 8}))),
              HasSubstr("one shape and type"));
  EXPECT_THAT(faultOf(dmaGather(inCores(1, table), indices, rows)), HasSubstr("reads DRAM"));
  EXPECT_THAT(faultOf(dmaGather(table, inCores(0, indices), rows)), HasSubstr("its own SRAM"));
  EXPECT_THAT(faultOf(dmaGather(table, indices, inCores(0b11, rows))), HasSubstr("its own SRAM"));
  EXPECT_THAT(faultOf(dmaGather(table, sram(0, {4}, I16), rows)),
              HasSubstr("indices have 32 bits"));
  EXPECT_THAT(faultOf(dmaGather(dram(0, {100, 8}, U8, {1, 100}), indices, rows)),
              HasSubstr("rows are contiguous"));
  EXPECT_THAT(faultOf(dmaLoad(dram(0, {4, 8}), rows).with(Slot::Other, indices)),
              HasSubstr("not an operand of this command"));
}

TEST(Rules, OnlyReductionsTakeArgMaxAndOnlyElementwiseCommandsCompare) {
  Operand bytes = sram(0, {4, 8});
  auto takes = [&](Build command) {
    std::vector<std::string_view> names;
    for (Combine combine : {Combine::Greater, Combine::Equal, Combine::ArgMax})
      if (!findFault(command.set(&Command::combine, combine)))
        names.push_back(nameOf(combine));
    return names;
  };
  EXPECT_THAT(takes(vectorOp(Opcode::Elementwise, bytes, bytes).with(Slot::Other, bytes)),
              ElementsAre("greater", "equal"));
  EXPECT_THAT(takes(vectorOp(Opcode::Reduce, bytes, sram(0, {4, 1}))), ElementsAre("argmax"));
  EXPECT_THAT(takes(vectorOp(Opcode::Pool, bytes, bytes)), testing::IsEmpty());
}

} // namespace
} // namespace dx
