#pragma once

#include <string>

namespace gpuenv {

/// Whether a variable looks like a secret, by its name or by what is in its value. A ${NAME} only refers to one.
bool is_secret(const std::string& name, const std::string& value);

}  // namespace gpuenv
