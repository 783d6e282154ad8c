#include "runtime/detections.h"
#include "tests/support/helpers.h"

namespace dx {
namespace {

using testing::ElementsAre;
using Row = std::array<int32_t, Candidate::kFields>;

Tensor blocksOf(int64_t blocks, const std::vector<Row> &rows) {
  Dims shape = {blocks, std::ssize(rows) / blocks, Candidate::kFields};
  return Tensor(DType::I32, Layout::rowMajor(shape), rows.data()).clone();
}

/// The values that lie from one of the records' bytes on.
template <class T>
std::vector<T> fieldsAt(const Tensor &records, size_t byte, size_t count = 1) {
  std::vector<T> values(count);
  std::memcpy(values.data(), records.data() + byte, count * sizeof(T));
  return values;
}

TEST(Detections, RecordHasDxComsLayout) {
  Row candidate = {0x18000, -0x4000, 640 << 16, 0x8000, /**/ 79, 200, 2, 1, /**/ 300, 0xc000};
  Tensor records = recordsOf(blocksOf(1, {{1}, candidate}));
  EXPECT_EQ(records.type(), DType::U8);
  ASSERT_EQ(records.shape(), (Dims{1, 1, 32}));
  EXPECT_THAT(fieldsAt<float>(records, 0, 4), ElementsAre(1.5, -0.25, 640, 0.5));
  EXPECT_THAT(fieldsAt<uint8_t>(records, 16, 4), ElementsAre(79, 200, 2, 1));
  EXPECT_THAT(fieldsAt<float>(records, 20), ElementsAre(0.75));
  EXPECT_THAT(fieldsAt<uint32_t>(records, 24), ElementsAre(300));
  EXPECT_THAT(fieldsAt<uint8_t>(records, 28, 4), ElementsAre(0, 0, 0, 0));
}

TEST(Detections, EachBlockGivesAsManyAsItCounts) {
  auto at = [](int32_t x) { return Row{x << 16}; };
  Tensor records = recordsOf(
      blocksOf(3, {{1}, at(5), at(-1), /**/ {0}, at(-1), at(-1), /**/ {2}, at(6), at(7)}));
  ASSERT_EQ(records.shape(), (Dims{1, 3, 32}));
  EXPECT_THAT(fieldsAt<float>(records, 0), ElementsAre(5));
  EXPECT_THAT(fieldsAt<float>(records, 32), ElementsAre(6));
  EXPECT_THAT(fieldsAt<float>(records, 64), ElementsAre(7));
}

TEST(Detections, NoCandidatesGiveNoRecords) {
  EXPECT_EQ(recordsOf(blocksOf(1, {Row{}, Row{}})).shape(), (Dims{1, 0, 32}));
}

TEST(Detections, RefusesOtherTensors) {
  EXPECT_ERROR(recordsOf(Tensor::filled(DType::I32, {1, 2, 9}, 0)), "damaged");
  EXPECT_ERROR(recordsOf(Tensor::filled(DType::I32, {2, 10}, 0)), "damaged");
  EXPECT_ERROR(recordsOf(Tensor::filled(DType::F32, {1, 2, 10}, 0)), "damaged");
}

} // namespace
} // namespace dx
