#pragma once

#include <string>
#include <string_view>

namespace gpuenv::doctor {

bool is_torch_symbol(std::string_view symbol);

/// With a C++ name as it was written, and shortened.
std::string readable_symbol(const std::string& symbol);

}  // namespace gpuenv::doctor
