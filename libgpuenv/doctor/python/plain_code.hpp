// Python code that needs only the standard library uses no GPU, whatever its environment has.
#pragma once

#include "base/files.hpp"

namespace gpuenv::doctor {

/// Whether it is a common module of the standard library that starts no other code, such as "json.tool".
bool is_plain_module(const std::string& name);

/// Whether the file imports only those. False if it cannot be read.
bool is_plain_code(const Path& file);

}  // namespace gpuenv::doctor
