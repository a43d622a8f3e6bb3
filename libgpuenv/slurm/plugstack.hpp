#pragma once

#include <optional>

#include "base/files.hpp"

namespace gpuenv {

/// The file in the plugin's one argument, config=/absolute/path. Nothing for any other word.
inline std::optional<Path> config_in_argument(std::string_view argument) {
    if (!argument.starts_with("config=/")) return std::nullopt;
    return argument.substr(argument.find('/'));
}

}  // namespace gpuenv
