#pragma once

#include <string_view>

namespace gpuenv {

/// Whether a valid config's text defines a profile of exactly this name, as far as can be seen without parsing it.
bool surely_names_profile(std::string_view text, std::string_view name);

}  // namespace gpuenv
