#pragma once

#include "driver/config_file.h"
#include "frontend/ppu_config.h"

namespace dx {

/// Checks all that can be checked without the model. Adds the keys with no effect to `ignored`.
Ppu readPpu(Section section, std::vector<std::string> &ignored);

} // namespace dx
