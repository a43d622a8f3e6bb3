#pragma once

#include "base/text.hpp"

namespace gpuenv {

/// "gpu[01-03,7],login" as a list of names. Nothing past 65,536 of them is returned.
Strings expand_hostlist(std::string_view list);

}  // namespace gpuenv
