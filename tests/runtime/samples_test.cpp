// Finding and loading samples, and their labels.
#include "runtime/labels.h"
#include "tests/support/helpers.h"

#include <opencv2/imgcodecs.hpp>

namespace dx {
namespace {

using testing::ElementsAre;

Ports inputsOf(DimsRef shape, const std::vector<std::string> &names = {"x"}) {
  Ports inputs;
  for (const std::string &name : names) {
    proto::Port &input = *inputs.Add();
    input.set_name(name);
    input.mutable_shape()->Add(shape.begin(), shape.end());
  }
  return inputs;
}

/// Samples of two values each.
Tensor pairs(llvm::ArrayRef<float> values) {
  return Tensor::of(values, {std::ssize(values) / 2, 2});
}

std::string encodeImage(const char *extension, const cv::Mat &image,
                        const std::vector<int> &options = {}) {
  std::vector<uchar> bytes;
  cv::imencode(extension, image, bytes, options);
  return {bytes.begin(), bytes.end()};
}

class SampleFolder : public testing::Test {
protected:
  void save(const Path &name, const Tensor &tensor) { folder.write(name, encodeNpy(tensor)); }
  SampleFiles open() const { return {{folder.path()}, inputsOf({1, 2})}; }

  /// Every value of every sample, in order.
  static std::vector<float> valuesOf(const Samples &samples) {
    std::vector<float> values;
    for (int64_t index = 0; index < samples.size(); ++index)
      for (const Tensor &tensor : samples.load(index))
        llvm::append_range(values, tensor.toVector<float>());
    return values;
  }

  std::vector<int64_t> labels(const std::string &text) {
    return readLabels(folder.write("labels.txt", text), open());
  }

  TemporaryFolder folder;
};

TEST_F(SampleFolder, TakesFilesInOrderInAnyCaseAndNoHiddenOnes) {
  save("b/c.NPY", pairs({3, 4, 5, 6}));
  save("a.npy", Tensor::of<int64_t>({1, 2}));
  folder.write("d.npz", encodeNpz({{"any", pairs({7, 8})}}));
  for (const char *name : {"._a.npy", ".cache/e.npy", "notes.txt"})
    folder.write(name, "not an array");
  SampleFiles samples = open();
  EXPECT_THAT(valuesOf(samples), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_EQ(samples.load(0)[0].shape(), (Dims{1, 2}));
  EXPECT_THAT(samples.name(2), testing::EndsWith("b/c.NPY[1]"));

  EXPECT_THAT(valuesOf(SampleFiles({folder.path(), {"NPZ"}}, inputsOf({2}))), ElementsAre(7, 8));
  EXPECT_THAT(valuesOf(SampleFiles({.path = folder.path(), .limit = 2}, inputsOf({2}))),
              ElementsAre(1, 2, 5, 6));
}

TEST_F(SampleFolder, ArchiveFeedsInputsByName) {
  auto openWith = [&](const std::vector<NamedTensor> &arrays) {
    return SampleFiles({folder.write("a.npz", encodeNpz(arrays))}, inputsOf({2}, {"x", "y"}));
  };
  EXPECT_THAT(valuesOf(openWith({{"y", pairs({3, 4, 7, 8})}, {"x", pairs({1, 2, 5, 6})}})),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_ERROR(openWith({{"x", pairs({1, 2})}}), "no array for input 'y'");
  EXPECT_ERROR(openWith({{"x", pairs({1, 2})}, {"y", pairs({1, 2, 3, 4})}}), "different numbers");
}

TEST_F(SampleFolder, RefusesWhatCannotFeedTheModel) {
  EXPECT_ERROR(SampleFiles({folder.path() / "missing"}, inputsOf({2})), "cannot find the samples");
  EXPECT_ERROR(open(), "there are no samples");
  save("a.npy", Tensor::of<float>({1, 2, 3}));
  EXPECT_ERROR(open(), "a.npy: the array has the wrong shape for input 'x'");
  save("a.npy", pairs({1, 2, 3, NAN}));
  EXPECT_ERROR(open().load(1), "a.npy[1]: input 'x' is not all numbers");
}

TEST_F(SampleFolder, MasksMayHoldInfinities) {
  save("a.npy", pairs({0, -INFINITY}));
  EXPECT_THAT(valuesOf(open()), ElementsAre(0, -INFINITY));
}

TEST_F(SampleFolder, ImagesArePreprocessed) {
  folder.write("a.PNG", encodeImage(".png", cv::Mat(1, 2, CV_8UC3, cv::Scalar(1, 2, 3))));
  SampleFiles::Options options{folder.path(), {}, R"([{"transpose": {"axis": [2, 0, 1]}}])"};
  EXPECT_THAT(valuesOf(SampleFiles(options, inputsOf({1, 3, 1, 2}))),
              ElementsAre(1, 1, 2, 2, 3, 3));
  EXPECT_ERROR(SampleFiles(options, inputsOf({1, 3, 2, 1})).load(0), "preprocessing gives 3x1x2");
  EXPECT_ERROR(open().load(0), "images need preprocessing");
}

// Decoders like to fill the missing part of a JPEG with grey, which would spoil a calibration.
TEST_F(SampleFolder, ImageThatIsCutShortIsAnError) {
  cv::Mat noise(64, 64, CV_8UC3);
  cv::RNG(1).fill(noise, cv::RNG::UNIFORM, 0, 256);
  auto load = [&](const std::string &file) {
    return SampleFiles({folder.write("a.jpg", file), {}, "[]"}, inputsOf({64, 64, 3})).load(0)[0];
  };
  for (const std::string &file :
       {encodeImage(".jpg", noise), encodeImage(".jpg", noise, {cv::IMWRITE_JPEG_PROGRESSIVE, 1}),
        encodeImage(".png", noise), encodeImage(".bmp", noise)}) {
    EXPECT_EQ(load(file + "bytes after the end").bytes(), load(file).bytes());
    for (size_t tenths : {0, 1, 5, 9})
      EXPECT_ERROR(load(file.substr(0, file.size() * tenths / 10)),
                   "a.jpg: cannot decode the image");
  }
}

TEST_F(SampleFolder, LabelsInText) {
  for (const char *name : {"a 1.npy", "cats/b.npy", "dogs/b.npy"})
    save(name, pairs({0, 0}));
  EXPECT_THAT(labels("dogs/b.npy\t2\ncats/b.npy 1\n# a note\n\na 1.npy\t30"),
              ElementsAre(30, 1, 2));
  EXPECT_THAT(labels("\xEF\xBB\xBF\"a 1\",4\r\ncats/b.npy;5.0\r\n./dogs/b.npy;6e0\r\n"),
              ElementsAre(4, 5, 6));
  EXPECT_THAT(labels("file,class\ra 1,4\rcats/b.npy,5\rb,6\r"), ElementsAre(4, 5, 6));
  EXPECT_ERROR(labels("a 1,4\nb.npy,5"), "'b.npy' fits several files");
  EXPECT_ERROR(labels("cats/b.npy 1"), "no label for 'a 1.npy'");
  EXPECT_ERROR(labels("b 1\na cat"), "line 2 is not");
  EXPECT_ERROR(labels("b 1\nb 2"), "a second class");
}

TEST_F(SampleFolder, LabelsInAnArray) {
  save("a.npy", pairs({0, 0, 0, 0}));
  auto fromArray = [&](llvm::ArrayRef<uint8_t> values) {
    return readLabels(folder.write(".labels.npy", encodeNpy(Tensor::of(values))), open());
  };
  EXPECT_THAT(fromArray({7, 200}), ElementsAre(7, 200));
  EXPECT_ERROR(fromArray({7}), "the labels do not match the samples");
  EXPECT_ERROR(labels("a 1"), "it holds 2 samples");
}

TEST(RandomSamples, RepeatForOneIndexOnly) {
  RandomSamples samples(inputsOf({2, 8}));
  EXPECT_EQ(samples.load(0)[0].shape(), (Dims{2, 8}));
  EXPECT_EQ(samples.load(0)[0].bytes(), samples.load(0)[0].bytes());
  EXPECT_NE(samples.load(0)[0].bytes(), samples.load(1)[0].bytes());
}

} // namespace
} // namespace dx
