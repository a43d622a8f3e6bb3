#pragma once

#include "rules/environment.hpp"

namespace gpuenv {

/// Replaces ${NAME} and ${NAME:-fallback}. "$${" gives a literal "${". Throws if a variable that has no fallback is
/// unset: `origin` names the rule in that message.
std::string expand(std::string_view text, const Environment& environment, std::string_view origin);
/// Whether every "${" in `text` is well formed.
bool is_expandable(std::string_view text);

}  // namespace gpuenv
