#pragma once

#include <map>

#include "base/text.hpp"

namespace gpuenv::fuzz {

/// Feeds bytes to one of the project's own parsers. Throws if the result contradicts itself.
using FuzzTarget = void (*)(const std::string& input);

const std::map<std::string, FuzzTarget>& targets();

/// Well-formed input to start from.
std::string sample_for(const std::string& target);

}  // namespace gpuenv::fuzz
