#include "quant/backdrop.h"

#include <unordered_map>

namespace dx {

Backdrop Backdrop::of(const Tensor &tensor) {
  std::string_view bytes = tensor.bytes();
  size_t length = tensor.channels() * sizeof(float);
  std::unordered_map<std::string_view, int64_t> votes;
  std::pair<size_t, int64_t> best;
  for (size_t first = 0, end = 0; first < bytes.size(); first = end) {
    std::string_view pixel = bytes.substr(first, length);
    for (end = first + length; bytes.substr(end, length) == pixel;)
      end += length;
    auto repeats = static_cast<int64_t>((end - first) / length - 1);
    int64_t total = repeats > 0 ? votes[pixel] += repeats : 0;
    if (total > best.second)
      best = {first, total};
  }
  return {tensor.values<float>().slice(best.first / sizeof(float), tensor.channels()).vec(),
          best.second};
}

void Backdrop::add(const Backdrop &other) {
  votes += other.pixel == pixel ? other.votes : -other.votes;
  if (votes < 0)
    *this = {other.pixel, -votes};
}

} // namespace dx
