#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuenv {

// Variables such as XLA_FLAGS and NVCC_PREPEND_FLAGS, which hold options with spaces between them.

/// NAME=VALUE, in double quotes where the value needs them.
std::string flag_with_value(std::string_view name, const std::string& value);
std::string with_flag(const std::string& flags, const std::string& flag);
/// The value of the last "NAME=VALUE" or "NAME VALUE".
std::optional<std::string> flag_value(const std::string& flags, std::string_view name);
/// Drops "NAME=VALUE" and "NAME VALUE". Flags without NAME come back unchanged.
std::string without_flag(const std::string& flags, std::string_view name);

}  // namespace gpuenv
