// Writing files, and NumPy's formats.
#include "support/npy.h"
#include "tests/support/helpers.h"

namespace dx {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

int64_t entriesIn(const Path &folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST(FileWriter, FilesAppearOnCommit) {
  TemporaryFolder folder;
  Path path = folder.path() / "new/deep/a.txt";
  FileWriter writer;
  writer.add(path, "text");
  EXPECT_FALSE(exists(path));
  writer.commit();
  EXPECT_EQ(readFile(path, "file")->getBuffer(), "text");
  EXPECT_EQ(entriesIn(path.parent_path()), 1);
}

TEST(FileWriter, FailureLeavesOldFilesAndNothingElse) {
  TemporaryFolder folder;
  Path old = folder.write("old", "before");
  {
    FileWriter writer;
    writer.add(old, "after");
    EXPECT_ERROR(writer.add(old / "below a file", "x"), "cannot write");
  }
  EXPECT_EQ(readFile(old, "file")->getBuffer(), "before");
  EXPECT_EQ(entriesIn(folder.path()), 1);
}

TEST(FileWriter, FolderInTheWayStopsEveryFile) {
  TemporaryFolder folder;
  create_directory(folder.path() / "second");
  auto writeBoth = [&] {
    FileWriter writer;
    writer.add(folder.path() / "first", "1");
    writer.add(folder.path() / "second", "2");
    writer.commit();
  };
  EXPECT_ERROR(writeBoth(), "cannot write");
  EXPECT_EQ(entriesIn(folder.path()), 1);
}

/// A .npy file of format 1.0.
std::string npy(const char *type, const char *shape, const std::string &data,
                const char *fortran = "False") {
  std::string header =
      std::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

NpyArray open(const std::string &file) { return readNpy(TemporaryFolder().write("a.npy", file)); }

std::vector<float> valuesOf(const std::string &file) { return open(file).read().toVector<float>(); }

TEST(Npy, ReadsEveryKindOfNumber) {
  EXPECT_THAT(valuesOf(npy("|u1", "(2,)", "\1\xff")), ElementsAre(1, 255));
  EXPECT_THAT(valuesOf(npy("|i1", "(2,)", "\1\xff")), ElementsAre(1, -1));
  EXPECT_THAT(valuesOf(npy("|b1", "(2,)", "\1\0"s)), ElementsAre(1, 0));
  EXPECT_THAT(valuesOf(npy("<u2", "()", "\xfe\xff")), ElementsAre(65534));
  EXPECT_THAT(valuesOf(npy(">i2", "(1,)", "\1\2")), ElementsAre(258));
  EXPECT_THAT(valuesOf(npy("<u4", "(1,)", "\0\0\0\x80"s)), ElementsAre(0x1p31));
  EXPECT_THAT(valuesOf(npy("<f2", "(1,)", "\0\xc1"s)), ElementsAre(-2.5));
  EXPECT_THAT(valuesOf(npy(">f8", "(1,)", "\x3f\xf8\0\0\0\0\0\0"s)), ElementsAre(1.5));
}

TEST(Npy, ReadsRowsInEitherOrder) {
  auto lastRows = [](const char *fortran) {
    return open(npy("|u1", "(3, 2)", "\1\2\3\4\5\6", fortran)).readRows(1, 2).toVector<float>();
  };
  EXPECT_THAT(lastRows("False"), ElementsAre(3, 4, 5, 6));
  EXPECT_THAT(lastRows("True"), ElementsAre(2, 5, 3, 6));
}

TEST(Npy, WritesWhatItReads) {
  for (int type = 0; type <= static_cast<int>(DType::Bool); ++type) {
    Tensor tensor = Tensor::of<float>({1, 0, 0, -3, 5, 300}, {2, 3})
                        .cast(static_cast<DType>(type))
                        .transpose({1, 0});
    std::string file = encodeNpy(tensor);
    EXPECT_EQ(file.find('\n') % 64, 63U);
    Tensor back = open(file).read();
    EXPECT_EQ(back.type(), tensor.type());
    EXPECT_EQ(back.shape(), (Dims{3, 2}));
    EXPECT_EQ(back.toVector<float>(), tensor.toVector<float>());
  }
}

TEST(Npy, RefusesDamagedFiles) {
  std::string whole = npy("<i2", "(2,)", "abcd");
  for (size_t length = 0; length < whole.size(); ++length)
    EXPECT_ERROR(open(whole.substr(0, length)), "a.npy: not a readable NumPy array");
  EXPECT_ERROR(open(npy("<f4", "(4294967296, 4294967296)", "")), "cut short");
  EXPECT_ERROR(open(npy("|O", "(1,)", "12345678")), "does not hold numbers");
}

TEST(Npz, KeepsNamesAndValuesAndNoticesDamage) {
  TemporaryFolder folder;
  std::string file = encodeNpz(
      {{"b/1", Tensor::of<float>({1.5, 2})}, {"a", Tensor::of<uint8_t>({'x', 'y', 'z'})}});
  auto arrays = readNpz(folder.write("a.npz", file));
  ASSERT_THAT(arrays, ElementsAre(testing::Key("b/1"), testing::Key("a")));
  EXPECT_THAT(arrays[0].second.read().toVector<float>(), ElementsAre(1.5, 2));
  EXPECT_EQ(arrays[1].second.read().bytes(), "xyz");

  EXPECT_ERROR(readNpz(folder.write("a.npz", file.substr(0, file.size() / 2))), "cut short");
  file[file.find("xyz")] = 'w';
  EXPECT_ERROR(readNpz(folder.write("a.npz", file)), "its member 'a.npy' is damaged");
}

} // namespace
} // namespace dx
