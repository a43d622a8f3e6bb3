#pragma once

#include "base/error.hpp"
#include "env/environment.hpp"

namespace gpuenv {

/// A rule uses a variable that the job does not set.
class UnsetVariable : public Error {
public:
    /// `origin` names the rule.
    UnsetVariable(std::string_view origin, std::string_view name);
};

/// No variable can hold more.
inline constexpr std::size_t expansion_size_limit = std::size_t{128} << 10U;

/// Replaces ${NAME} and ${NAME:-fallback}. "$${" gives a literal "${". `known` has values for variables that
/// `environment` lacks. Throws UnsetVariable for one that has no fallback, and Error as soon as the result is too long.
std::string expand(std::string_view text, const Environment& environment, std::string_view origin,
                   const Environment& known = {});
/// The variables that `text` uses without a fallback.
Strings required_variables(std::string_view text);
/// The text that expands to exactly `literal`.
std::string without_expansion(std::string literal);
/// Whether every "${" in `text` is well formed.
bool is_expandable(std::string_view text);

}  // namespace gpuenv
