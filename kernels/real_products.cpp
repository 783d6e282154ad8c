#include "kernels/real.h"

#include "kernels/portable_products.h"
#include "support/parallel.h"

#include <oneapi/dnnl/dnnl.hpp>

namespace dx::kernels::real {
namespace {

using Description = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
constexpr auto kFloat = dnnl::memory::data_type::f32;

const dnnl::engine &engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

Description describe(const Layout &layout) {
  return {DimsRef(layout.shape()).vec(), kFloat, DimsRef(layout.strides()).vec()};
}

/// oneDNN names axes in NCHW order, however they lie in memory.
Description describeImage(DimsRef shape) {
  return {{shape[0], shape[3], shape[1], shape[2]}, kFloat, Tag::nhwc};
}

dnnl::memory memoryOf(const Description &description, const Tensor &tensor) {
  return {description, engine(), tensor.data()};
}

/// With its own scratch memory for each call, a primitive can run on many threads at once.
dnnl::primitive_attr ownScratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

void execute(const dnnl::primitive &primitive, const dnnl::primitive_desc &plan,
             const Tensor &input, const dnnl::memory &weights, const Tensor &output) {
  Tensor scratch(DType::U8, {static_cast<int64_t>(plan.scratchpad_desc().get_size())});
  dnnl::stream stream(engine());
  primitive.execute(stream, {{DNNL_ARG_SRC, memoryOf(plan.src_desc(0), input)},
                             {DNNL_ARG_WEIGHTS, weights},
                             {DNNL_ARG_DST, memoryOf(plan.dst_desc(0), output)},
                             {DNNL_ARG_SCRATCHPAD, memoryOf(plan.scratchpad_desc(), scratch)}});
  stream.wait();
}

} // namespace

struct Convolution::State {
  dnnl::convolution_forward::primitive_desc plan;
  dnnl::convolution_forward primitive;
  dnnl::memory weights;
  /// If one of these is set, it serves in place of the primitive.
  std::optional<PortableConvolution> portable;
  Tensor matrix;
};

Convolution::Convolution(DimsRef input, const Tensor &weights, int64_t groups, const Window &window,
                         DimsRef output) {
  if (PortableProducts::isOn()) {
    state_ = std::make_shared<State>(State{.portable = {{weights.clone(), groups, window}}});
    return;
  }
  // Packing would double the memory of a transformer's weights.
  constexpr int64_t largestPacked = 1 << 19;
  if (weights.size() > largestPacked && groups == 1 && window.taps() == 1 &&
      window.stride == Window().stride && input.drop_back() == output.drop_back()) {
    Tensor matrix = weights.reshape({1, weights.size(0), weights.channels()}).transpose({0, 2, 1});
    state_ = std::make_shared<State>(State{.matrix = matrix});
    return;
  }
  ThreadLimit one(1);
  Dims shape = weights.shape();
  Tensor grouped = weights.reshape({groups, shape[0] / groups, shape[1], shape[2], shape[3]})
                       .transpose({0, 1, 4, 2, 3});
  if (groups == 1)
    grouped = weights.transpose({0, 3, 1, 2});
  dnnl::memory::dims stride;
  dnnl::memory::dims gaps;
  dnnl::memory::dims before;
  dnnl::memory::dims after;
  for (int axis : {0, 1}) {
    stride.push_back(window.stride[axis]);
    gaps.push_back(window.dilation[axis] - 1);
    before.push_back(window.padBefore[axis]);
    after.push_back(
        std::max<int64_t>(0, window.span(axis, output[axis + 1]) - input[axis + 1] - before[axis]));
  }
  dnnl::convolution_forward::primitive_desc plan(
      engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
      describeImage(input), {DimsRef(grouped.shape()).vec(), kFloat, Tag::any},
      describeImage(output), stride, gaps, before, after, ownScratch());

  dnnl::memory plain = memoryOf(describe(grouped.layout()), grouped);
  dnnl::memory packed(plan.weights_desc(), engine());
  dnnl::stream stream(engine());
  dnnl::reorder(plain, packed).execute(stream, plain, packed);
  stream.wait();
  state_ = std::make_shared<State>(plan, dnnl::convolution_forward(plan), packed);
}

void Convolution::run(const Tensor &input, const Tensor &output) const {
  ThreadLimit one(1);
  if (state_->portable)
    return state_->portable->run(input, output);
  auto rows = [](const Tensor &image) {
    return image.reshape({1, image.size() / image.channels(), image.channels()});
  };
  if (state_->matrix)
    return matmul(rows(input), state_->matrix, rows(output));
  execute(state_->primitive, state_->plan, input, state_->weights, output);
}

void matmul(const Tensor &a, const Tensor &b, const Tensor &output) {
  ThreadLimit one(1);
  if (PortableProducts::isOn())
    return portableMatmul(a, b, output);
  dnnl::matmul::primitive_desc plan(engine(), describe(a.layout()), describe(b.layout()),
                                    describe(output.layout()), ownScratch());
  execute(dnnl::matmul(plan), plan, a, memoryOf(plan.weights_desc(), b), output);
}

} // namespace dx::kernels::real
