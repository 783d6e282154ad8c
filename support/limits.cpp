#include "support/limits.h"

#include "support/error.h"

namespace dx {

void checkSize(const std::string &what, DimsRef shape) {
  if (std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>()) > kMostValues)
    throw Error(std::format("{}, {}, is too large", what, shapeText(shape)),
                "no target's DRAM holds more than 2^32 values", "give the model smaller inputs");
}

} // namespace dx
