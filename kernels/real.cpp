#include "kernels/real.h"

#include <Eigen/Core>

namespace dx::kernels::real {
namespace {

using Row = Eigen::Map<Eigen::ArrayXf>;

/// Calls `visit` with a function that combines two arrays.
template <class Visit>
void withCombine(Combine combine, Visit visit) {
  switch (combine) {
  case Combine::Add:
    return visit([](const auto &a, const auto &b) { return a + b; });
  case Combine::Sub:
    return visit([](const auto &a, const auto &b) { return a - b; });
  case Combine::Mul:
    return visit([](const auto &a, const auto &b) { return a * b; });
  case Combine::Min:
    return visit([](const auto &a, const auto &b) { return a.min(b); });
  case Combine::Greater:
    return visit([](const auto &a, const auto &b) { return (a > b).template cast<float>(); });
  case Combine::Equal:
    return visit([](const auto &a, const auto &b) { return (a == b).template cast<float>(); });
  default:
    return visit([](const auto &a, const auto &b) { return a.max(b); });
  }
}

void fillNeutral(Combine combine, const Tensor &tensor) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Row(tensor.data<float>(), tensor.size()) = combine == Combine::Min   ? infinity
                                             : combine == Combine::Max ? -infinity
                                                                       : 0;
}

/// The values of a row, which are contiguous or else gathered into `spare`.
Row rowOf(const Tensor &tensor, const Layout &layout, DimsRef index, Eigen::ArrayXf &spare) {
  float *first = tensor.data<float>() + layout.offsetOf(index);
  Layout::Leaf inner = layout.leaves().back();
  if (inner.stride == 1)
    return {first, inner.size};
  spare.resize(inner.size);
  for (int64_t i = 0; i < inner.size; ++i)
    spare[i] = first[i * inner.stride];
  return {spare.data(), inner.size};
}

/// The outputs along an axis for which a tap lies inside the input: the first, and how many.
std::pair<int64_t, int64_t> outputsInside(const Window &window, int axis, int64_t tap,
                                          int64_t inputs, int64_t outputs) {
  int64_t shift = tap * window.dilation.at(axis) - window.padBefore.at(axis);
  int64_t first = ceilDiv(std::max<int64_t>(0, -shift), window.stride.at(axis));
  int64_t end = ceilDiv(std::max<int64_t>(0, inputs - shift), window.stride.at(axis));
  return {first, std::min(end, outputs) - first};
}

/// `values`, which has one entry or one for each channel, repeated to `length`.
Eigen::ArrayXf repeated(llvm::ArrayRef<float> values, int64_t length) {
  int64_t count = std::ssize(values);
  return Eigen::Map<const Eigen::ArrayXf>(values.data(), count).replicate(length / count, 1);
}

/// Enough values to make a loop efficient, and few enough to stay in the cache.
constexpr int64_t kChunk = 1024;

} // namespace

void elementwise(Combine combine, const Tensor &a, const Tensor &b, const Tensor &output) {
  Layout left = broadcasted(a.layout(), output.shape());
  Layout right = broadcasted(b.layout(), output.shape());
  Layout result = output.layout();
  coalesceTogether({&left, &right, &result});
  Dims shape = result.shape();
  Dims index(shape.size() - 1, 0);
  Eigen::ArrayXf leftSpare;
  Eigen::ArrayXf rightSpare;
  Eigen::ArrayXf resultSpare;
  withCombine(combine, [&](auto merge) {
    do {
      Row row = rowOf(output, result, index, resultSpare);
      row = merge(rowOf(a, left, index, leftSpare), rowOf(b, right, index, rightSpare));
      int64_t step = result.leaves().back().stride;
      for (int64_t i = 0; step != 1 && i < row.size(); ++i)
        output.data<float>()[result.offsetOf(index) + i * step] = row[i];
    } while (nextIndex(index, shape));
  });
}

std::vector<Tap> tapsOf(const Window &window, DimsRef input, DimsRef output) {
  std::vector<Tap> taps;
  Dims tap = {0, 0};
  do {
    Box to = Box::whole(output);
    Box from = Box::whole(input);
    for (int axis : {0, 1}) {
      auto [first, count] =
          outputsInside(window, axis, tap[axis], input[axis + 1], output[axis + 1]);
      to.origin[axis + 1] = first;
      to.shape[axis + 1] = from.shape[axis + 1] = std::max<int64_t>(count, 0);
      from.origin[axis + 1] =
          first * window.stride[axis] + tap[axis] * window.dilation[axis] - window.padBefore[axis];
    }
    if (product(to.shape) > 0)
      taps.push_back({tap[0], tap[1], to, from, {1, window.stride[0], window.stride[1], 1}});
  } while (nextIndex(tap, window.kernel));
  return taps;
}

void pool(Combine combine, const Tensor &input, const Window &window, const Tensor &output) {
  fillNeutral(combine, output);
  for (const Tap &tap : tapsOf(window, input.shape(), output.shape()))
    elementwise(combine, output.slice(tap.outputs), tap.of(input), output.slice(tap.outputs));
}

void reduce(Combine combine, const Tensor &input, const Tensor &output) {
  fillNeutral(combine, output);
  Layout from = input.layout();
  Layout to = broadcasted(output.layout(), input.shape());
  coalesceTogether({&from, &to});
  Dims shape = from.shape();
  Dims index(shape.size() - 1, 0);
  bool wholeRows = to.leaves().back().stride == 0;
  Eigen::Array<float, 1, 1> total;
  withCombine(combine, [&](auto merge) {
    do {
      Row row(input.data<float>() + from.offsetOf(index), shape.back());
      Row result(output.data<float>() + to.offsetOf(index), wholeRows ? 1 : shape.back());
      if (wholeRows)
        total[0] = combine == Combine::Min   ? row.minCoeff()
                   : combine == Combine::Max ? row.maxCoeff()
                                             : row.sum();
      result = merge(result, wholeRows ? Row(total.data(), 1) : row);
    } while (nextIndex(index, shape));
  });
}

void resize(const Tensor &input, DimsRef positions, const Tensor &weights, const Tensor &output) {
  int64_t length = product(DimsRef(input.shape()).drop_front(2));
  int64_t taps = weights.channels();
  float *next = output.data<float>();
  for (int64_t image = 0; image < input.size(0); ++image)
    for (auto [row, position] : llvm::enumerate(positions)) {
      Row sum(std::exchange(next, next + length), length);
      sum = 0;
      for (int64_t tap = 0; tap < taps; ++tap)
        sum +=
            Row(input.data<float>() + (image * input.size(1) + position + tap) * length, length) *
            weights.data<float>()[row * taps + tap];
    }
}

void Pointwise::run(const Tensor &input, const Tensor &addend, const Tensor &output) const {
  int64_t length =
      std::min(input.size(), roundUp(kChunk, std::max(std::ssize(scale), std::ssize(bias))));
  Eigen::ArrayXf scales = repeated(scale, length);
  Eigen::ArrayXf biases = repeated(bias, length);
  Tensor added = addend ? addend.broadcast(input.shape()).dense() : Tensor();
  std::optional<std::pair<float, float>> bounds = function.asClamp();
  for (int64_t first = 0; first < input.size(); first += length) {
    int64_t count = std::min(length, input.size() - first);
    Row y(output.data<float>() + first, count);
    y = Row(input.data<float>() + first, count) * scales.head(count) + biases.head(count);
    if (added && !addAfter)
      y += Row(added.data<float>() + first, count) * addendScale;
    if (!bounds)
      function.apply({y.data(), static_cast<size_t>(count)});
    else if (!function.isIdentity())
      y = y.max(bounds->first).min(bounds->second);
    if (added && addAfter)
      y += Row(added.data<float>() + first, count) * addendScale;
  }
}

Extremes extremesOf(const Tensor &tensor) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Extremes extremes{infinity, -infinity};
  for (int64_t first = 0; first < tensor.size(); first += kChunk) {
    Row x(tensor.data<float>() + first, std::min(kChunk, tensor.size() - first));

    extremes.low = std::min(extremes.low, x.minCoeff());
    extremes.high = std::max(extremes.high, x.maxCoeff());
    // A sum passes on any NaN, but also makes one of opposite infinities.
    extremes.hasNan |= std::isnan(x.sum()) && x.hasNaN();
  }
  return extremes;
}

Moments momentsOf(const Tensor &tensor) {
  int64_t channels = tensor.channels();
  int64_t length = std::min(tensor.size(), roundUp(128, channels));
  // Sums are taken around the first pixel, so that floats keep their digits.
  Eigen::ArrayXf centre = repeated(tensor.values<float>().take_front(channels), length);
  Eigen::ArrayXf low = centre;
  Eigen::ArrayXf high = centre;
  Eigen::ArrayXf sums = Eigen::ArrayXf::Zero(length);
  Eigen::ArrayXf squares = sums;
  for (int64_t first = 0; first < tensor.size(); first += length) {
    int64_t count = std::min(length, tensor.size() - first);
    Row x(tensor.data<float>() + first, count);
    low.head(count) = low.head(count).min(x);
    high.head(count) = high.head(count).max(x);
    sums.head(count) += x - centre.head(count);
    squares.head(count) += (x - centre.head(count)).square();
  }

  auto byChannel = [&](const Eigen::ArrayXf &list) -> Eigen::ArrayXXd {
    return list.cast<double>().reshaped(channels, length / channels);
  };
  auto vector = [](const Eigen::ArrayXd &list) { return std::vector(list.begin(), list.end()); };
  Eigen::ArrayXd shift = byChannel(sums).rowwise().sum() * channels / tensor.size();
  return {
      vector(byChannel(low).rowwise().minCoeff()), vector(byChannel(high).rowwise().maxCoeff()),
      vector(shift + centre.head(channels).cast<double>()),
      vector(
          (byChannel(squares).rowwise().sum() * channels / tensor.size() - shift.square()).abs())};
}

} // namespace dx::kernels::real
