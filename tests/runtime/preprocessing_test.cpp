#include "runtime/preprocessing.h"
#include "tests/support/helpers.h"

namespace dx {
namespace {

Tensor preprocess(const std::string &steps, const Tensor &image) {
  return Preprocessing("[" + steps + "]").run(image);
}

void expectResult(const std::string &steps, const Tensor &image, const Dims &shape,
                  const std::vector<float> &values) {
  Tensor result = preprocess(steps, image);
  EXPECT_EQ(result.shape(), shape) << steps;
  EXPECT_EQ(result.toVector<float>(), values) << steps;
}

Tensor twoPixels() { return Tensor::of<uint8_t>({10, 20, 30, 0, 0, 255}, {1, 2, 3}); }

Tensor greyRow(llvm::ArrayRef<uint8_t> values) {
  return Tensor::of(values, {1, std::ssize(values), 1});
}

TEST(Preprocessing, Colours) {
  expectResult(R"({"convertColor": {"form": "BGR2RGB"}})", twoPixels(), {1, 2, 3},
               {30, 20, 10, 255, 0, 0});
  // 0.114 B + 0.587 G + 0.299 R.
  expectResult(R"({"convertColor": {"form": "BGR2GRAY"}})", twoPixels(), {1, 2, 1}, {22, 76});
}

TEST(Preprocessing, Axes) {
  expectResult(R"({"transpose": {"axis": [2, 0, 1]}}, {"expandDim": {"axis": 0}})", twoPixels(),
               {1, 3, 1, 2}, {10, 0, 20, 0, 30, 255});
  expectResult(R"({"slice": {"channel": 2}}, {"squeeze": {"axis": -2}})", twoPixels(), {2},
               {30, 255});
}

TEST(Preprocessing, Arithmetic) {
  expectResult(R"({"subtract": {"x": 20}}, {"div": {"x": 4}}, {"mul": {"x": [1, 2, 4]}},
                  {"add": {"x": 1}})",
               twoPixels(), {1, 2, 3}, {-1.5, 1, 11, -4, -9, 236});
  expectResult(R"({"div": {"x": 4}}, {"dtype": {"t": "uint8"}})", twoPixels(), {1, 2, 3},
               {2, 5, 7, 0, 0, 63});
}

TEST(Preprocessing, NormalizeFindsTheChannelsOnEitherSideOfATranspose) {
  std::string normalize = R"({"normalize": {"mean": [10, 0, 5], "std": [1, 2, 5]}})";
  std::string transpose = R"({"transpose": {"axis": [2, 0, 1]}})";
  std::array orders = {normalize + "," + transpose, transpose + "," + normalize};
  for (const std::string &steps : orders)
    expectResult(steps, twoPixels(), {3, 1, 2}, {0, -10, 10, 0, 5, 50});
}

TEST(Preprocessing, CropRoundsItsMarginToEven) {
  std::string crop = R"({"centercrop": {"width": 2, "height": 1}})";
  expectResult(crop, greyRow({0, 1, 2}), {1, 2, 1}, {0, 1});
  expectResult(crop, greyRow({0, 1, 2, 3, 4}), {1, 2, 1}, {2, 3});
}

TEST(Preprocessing, ResizeInterpolates) {
  expectResult(R"({"resize": {"width": 4, "height": 1}})", greyRow({0, 100}), {1, 4, 1},
               {0, 25, 75, 100});
  expectResult(R"({"resize": {"size": [1, 4], "interpolation": "NEAREST"}})", greyRow({0, 100}),
               {1, 4, 1}, {0, 0, 100, 100});
  // Halving widens the triangle to four pixels. At an edge three are left, weighted 3 : 3 : 1.
  expectResult(R"({"resize": {"mode": "torchvision", "size": [1, 2], "align_side": "both"}})",
               greyRow({0, 70, 140, 210}), {1, 2, 1}, {50, 160});
}

TEST(Preprocessing, ResizeKeepsProportions) {
  Tensor image = Tensor::filled(DType::U8, {30, 50, 3}, 77);
  for (const char *mode :
       {R"("pycls")", R"("torchvision")", R"("torchvision", "interpolation": "BICUBIC")",
        R"("torchvision", "interpolation": "LANCZOS")"})
    expectResult(std::format(R"({{"resize": {{"size": 10, "mode": {}}}}})", mode), image,
                 {10, 16, 3}, std::vector<float>(480, 77));
}

TEST(Preprocessing, ResizePads) {
  std::string pad = R"({"resize": {"mode": "pad", "width": 2, "height": 3, "pad_value": 9)";
  expectResult(pad + "}}", greyRow({0, 2, 4, 6}), {3, 2, 1}, {9, 9, 1, 5, 9, 9});
  expectResult(pad + R"(, "pad_location": "back"}})", greyRow({1, 5}), {3, 2, 1},
               {1, 5, 9, 9, 9, 9});
}

TEST(Preprocessing, ResizeTakesACroppedView) {
  Tensor image = Tensor::of<uint8_t>({99, 10, 20, 99, 99, 30, 40, 99}, {2, 4, 1});
  expectResult(R"({"centercrop": {"width": 2, "height": 2}}, {"resize": {"size": 1}})", image,
               {1, 1, 1}, {25});
}

TEST(Preprocessing, MistakesNameTheirStep) {
  auto use = [](const char *steps) { return preprocess(steps, twoPixels()); };
  EXPECT_ERROR(use(R"({"blur": {}})"), "unknown preprocessing step 'blur'");
  EXPECT_ERROR(use(R"({"div": {"x": 1}, "mul": {"x": 1}})"), "not a list of steps");
  EXPECT_ERROR(use(R"({"div": {"y": 1}})"), "step 'div': unknown argument 'y'");
  EXPECT_ERROR(use(R"({"div": {}})"), "step 'div': its arguments are wrong");
  EXPECT_ERROR(use(R"({"div": {"x": [1, 2, 3, 4]}})"), "fits no axis of 1x2x3");
  EXPECT_ERROR(use(R"({"resize": {"size": 0}})"), "between 1 and 32768");
  EXPECT_ERROR(use(R"({"resize": {"size": []}})"), "step 'resize'");
  EXPECT_ERROR(use(R"({"resize": {"size": 2, "pad_value": {}}})"), "step 'resize'");
  EXPECT_ERROR(use(R"({"resize": {"size": 2, "mode": "fit"}})"), "unknown mode 'fit'");
  EXPECT_ERROR(use(R"({"centercrop": {"width": 3, "height": 1}})"), "cannot take 1x3");
  EXPECT_ERROR(use(R"({"transpose": {"axis": [0, 0, 1]}})"), "not an order");
  EXPECT_ERROR(use(R"({"squeeze": {"axis": 1}})"), "not of size 1");
}

} // namespace
} // namespace dx
