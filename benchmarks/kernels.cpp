// The integer convolution beside oneDNN's, on one thread. Both take u8 and i8 to u8, with a rescale
// for each channel and with their weights packed beforehand.
#include "kernels/integer.h"
#include "support/parallel.h"

#include <benchmark/benchmark.h>
#include <dnnl.hpp>

#include <random>

namespace dx {
namespace {

struct Case {
  const char *name;
  /// Of the output, which is square.
  int64_t side;
  int64_t inputs;
  int64_t outputs;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t groups = 1;

  Dims input() const { return {1, side * stride, side * stride, inputs}; }
  Dims weights() const { return {outputs, kernel, kernel, inputs / groups}; }
  Dims output() const { return {1, side, side, outputs}; }
  Window window() const {
    return {.kernel = {kernel, kernel},
            .stride = {stride, stride},
            .padBefore = {kernel / 2, kernel / 2}};
  }
};

constexpr std::array kCases = {
    Case{"stem_7x7", 112, 3, 64, 7, 2},
    Case{"thin_3x3", 160, 16, 16, 3},
    Case{"early_3x3", 56, 64, 64, 3},
    Case{"late_3x3", 7, 512, 512, 3},
    Case{"expand_1x1", 56, 24, 144},
    Case{"reduce_1x1", 14, 1024, 256},
    Case{"transformer", 14, 768, 3072},
    Case{"classifier", 1, 2048, 1000},
    Case{"depthwise_3x3", 56, 144, 144, 3, 1, 144},
    Case{"depthwise_5x5", 14, 480, 480, 5, 1, 480},
};

Tensor randomBytes(DType type, DimsRef shape) {
  Tensor tensor(type, shape);
  std::mt19937 random(product(shape));
  for (uint8_t &value : tensor.values<uint8_t>())
    value = static_cast<uint8_t>(random());
  return tensor;
}

void measure(benchmark::State &state, const Case &shape, llvm::function_ref<void()> run) {
  for ([[maybe_unused]] auto iteration : state)
    run();
  auto macs = static_cast<double>(shape.side * shape.side * product(shape.weights()));
  state.counters["GMAC"] = {macs / 1e9, benchmark::Counter::kIsIterationInvariantRate};
}

void ours(benchmark::State &state, const Case &shape) {
  Tensor input = randomBytes(DType::U8, shape.input());
  Tensor output(DType::U8, shape.output());
  kernels::Filter filter(randomBytes(DType::I8, shape.weights()), 0, shape.groups, shape.window(),
                         {DType::U8, {0}});
  Tensor scales =
      Tensor::of<int32_t>({0, 1 << 30, 42}).broadcast({shape.outputs, Rescale::kWords}).clone();
  kernels::OutputStage stage({}, {.scale = scales}, shape.outputs);
  measure(state, shape,
          [&] { kernels::convolve(input, filter, shape.window(), {}, {stage, output}); });
}

void oneDnn(benchmark::State &state, const Case &shape) {
  using Type = dnnl::memory::data_type;
  using Tag = dnnl::memory::format_tag;
  dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  auto image = [](DimsRef dims) {
    return dnnl::memory::desc({1, dims[3], dims[1], dims[2]}, Type::u8, Tag::nhwc);
  };
  dnnl::memory::dims filters = {shape.outputs / shape.groups, shape.inputs / shape.groups,
                                shape.kernel, shape.kernel};
  if (shape.groups > 1)
    filters.insert(filters.begin(), shape.groups);
  dnnl::primitive_attr attributes;
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, shape.groups > 1 ? 3 : 1);
  int64_t before = shape.kernel / 2;
  int64_t after = shape.kernel - shape.stride - before;
  dnnl::convolution_forward::primitive_desc plan(
      engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
      image(shape.input()), {filters, Type::s8, Tag::any}, image(shape.output()),
      {shape.stride, shape.stride}, {before, before}, {after, after}, attributes);
  Tensor input = randomBytes(DType::U8, shape.input());
  Tensor weights = randomBytes(DType::I8, {static_cast<int64_t>(plan.weights_desc().get_size())});
  Tensor scales = Tensor::filled(DType::F32, {shape.outputs}, 0x1p-12);
  std::unordered_map<int, dnnl::memory> arguments = {
      {DNNL_ARG_SRC, {plan.src_desc(), engine, input.data()}},
      {DNNL_ARG_WEIGHTS, {plan.weights_desc(), engine, weights.data()}},
      {DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
       {{{shape.outputs}, Type::f32, Tag::a}, engine, scales.data()}},
      {DNNL_ARG_DST, {plan.dst_desc(), engine}}};
  dnnl::convolution_forward convolution(plan);
  measure(state, shape, [&] {
    convolution.execute(stream, arguments);
    stream.wait();
  });
}

} // namespace
} // namespace dx

int main(int argc, char **argv) {
  dx::ThreadLimit one(1);
  for (const dx::Case &shape : dx::kCases) {
    benchmark::RegisterBenchmark(std::string(shape.name) + "/dx_com", dx::ours, shape);
    benchmark::RegisterBenchmark(std::string(shape.name) + "/oneDNN", dx::oneDnn, shape);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
