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

TEST(Preprocessing, ResizeVariants) {
  Tensor image = Tensor::filled(DType::U8, {30, 60, 3}, 77);
  for (const char *step : {R"({"resize2": {"size": 14, "scale": 87.5}})",
                           R"({"resize3": {"width": 14, "height": 14, "scale": 0.875}})",
                           R"({"resize": {"mode": "mlcommons", "size": 14, "scale": 87.5}})",
                           R"({"resize_tv": {"size": 16, "interpolation": "BICUBIC"}})"})
    EXPECT_EQ(preprocess(step, image).shape(), (Dims{16, 32, 3})) << step;
}

TEST(Preprocessing, SecondCropRoundsItsMarginDown) {
  expectResult(R"({"centercrop2": {"width": 2, "height": 1}})", greyRow({0, 1, 2, 3, 4}), {1, 2, 1},
               {1, 2});
}

TEST(Preprocessing, PilToCvGivesBgr) {
  for (const char *steps :
       {R"({"pil_2_cv": null})",
        R"({"convertColor": {"form": "BGR2RGB"}}, {"pil_2_cv": {}}, {"pil_2_cv": {}})"})
    expectResult(steps, twoPixels(), {1, 2, 3}, {10, 20, 30, 0, 0, 255});
}

TEST(Preprocessing, GreyMayBeGivenItsChannelAxisAgain) {
  expectResult(R"({"expandDim": {"axis": 2}}, {"transpose": {"axis": [2, 0, 1]}})", greyRow({4, 5}),
               {1, 1, 2}, {4, 5});
}

TEST(Preprocessing, ListsArgumentsWithNoEffect) {
  Preprocessing steps(R"([{"resize": {"size": 2, "backend": "cv2", "interpolation": "AREA"}},
                          {"resize": {"size": 2, "mode": "pad", "interpolation": "AREA"}}])");
  EXPECT_THAT(steps.ignored(), testing::ElementsAre("resize.backend", "resize.interpolation"));
}

std::optional<PixelScale> scaleOf(const std::string &steps) {
  return Preprocessing("[" + steps + "]").pixelScale();
}

void expectScale(const std::string &steps, const PixelScale &expected) {
  SCOPED_TRACE(steps);
  std::optional<PixelScale> got = scaleOf(steps);
  ASSERT_TRUE(got);
  EXPECT_THAT(got->scale, testing::Pointwise(testing::DoubleNear(1e-7), expected.scale));
  EXPECT_THAT(got->bias, testing::Pointwise(testing::DoubleNear(1e-7), expected.bias));
  EXPECT_EQ(got->axisFromEnd, expected.axisFromEnd);
}

TEST(PixelScale, AnyStepOnBytesGivesPixels) {
  expectScale("", {{1}, {0}});
  expectScale(
      R"({"convertColor": {"form": "BGR2HSV"}}, {"resize": {"size": 9, "interpolation": "CUBIC"}},
                 {"resize": {"mode": "pad", "size": 5, "pad_value": 300}},
                 {"centercrop": {"width": 640, "height": 480}}, {"dtype": {"t": "int32"}},
                 {"div": {"x": [255, 255, 255]}}, {"transpose": {"axis": [2, 0, 1]}})",
      {{1.0 / 255}, {0}});
}

TEST(PixelScale, FollowsTheChannels) {
  std::string normalize = R"({"normalize": {"mean": [1, 4, 12], "std": [1, 2, 4]}})";
  expectScale(normalize, {{1, 0.5, 0.25}, {-1, -2, -3}, 0});
  expectScale(normalize + R"(, {"convertColor": {"form": "BGR2RGB"}}, {"resize": {"size": 3}},
                               {"expandDim": {"axis": 0}}, {"transpose": {"axis": [0, 3, 1, 2]}})",
              {{0.25, 0.5, 1}, {-3, -2, -1}, 2});
  expectScale(R"({"transpose": {"axis": [2, 0, 1]}},)" + normalize,
              {{1, 0.5, 0.25}, {-1, -2, -3}, 2});
  expectScale(normalize + R"(, {"slice": {"channel": 1}})", {{0.5}, {-2}});
}

TEST(PixelScale, StepsOnFloatsThatStayInRange) {
  expectScale(R"({"div": {"x": 2}}, {"resize": {"mode": "pad", "size": 4, "pad_value": 127}},
                 {"convertColor": {"form": "BGR2GRAY"}}, {"subtract": {"x": 1}})",
              {{0.5}, {-1}});
}

TEST(PixelScale, NoneIfTheResultIsNotScaledPixels) {
  for (std::string step :
       {R"({"convertColor": {"form": "BGR2HSV"}})",
        R"({"resize": {"mode": "pad", "size": 4, "pad_value": 114}})",
        R"({"resize": {"size": 4, "interpolation": "CUBIC"}})",
        R"({"resize_tv": {"size": 4, "interpolation": "LANCZOS"}})", R"({"dtype": {"t": "uint8"}})",
        R"({"mul": {"x": [1, -1, 1]}})", R"({"mul": {"x": 0}})", R"({"squeeze": {"axis": 0}})",
        R"({"add": {"x": [0, 1, 2]}}, {"convertColor": {"form": "BGR2GRAY"}})"})
    EXPECT_FALSE(scaleOf(R"({"div": {"x": 255}},)" + step)) << step;
  EXPECT_FALSE(scaleOf(R"({"dtype": {"t": "int8"}})"));
}

TEST(Preprocessing, MisspellingsGetSuggestions) {
  auto use = [](const char *steps) { return preprocess(steps, twoPixels()); };
  EXPECT_ERROR(use(R"({"centerCrop": {}})"), "did you mean 'centercrop'?");
  EXPECT_ERROR(use(R"({"resize": {"widht": 2}})"), "did you mean 'width'?");
  EXPECT_ERROR(use(R"({"resize": {"size": 2, "interpolation": "BILINEAR"}})"),
               "did you mean 'LINEAR'?");
  EXPECT_ERROR(use(R"({"convertColor": {"form": "bgr2grey"}})"), "did you mean 'BGR2GRAY'?");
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
  EXPECT_ERROR(use(R"({"div": {"x": 0}})"), "divides by zero");
  EXPECT_ERROR(use(R"({"resize2": {"size": 2, "scale": 256}})"), "its scale is 256");
  EXPECT_ERROR(use(R"({"resize": {"mode": "pad", "size": 4, "pad_value": [1, 2]}})"),
               "2 values for 3 channels");
  EXPECT_ERROR(use(R"({"squeeze": {"axis": 1}})"), "not of size 1");
}

} // namespace
} // namespace dx
