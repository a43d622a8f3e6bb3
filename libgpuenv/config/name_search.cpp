#include "config/name_search.hpp"

#include <fmt/format.h>

#include <array>

#include "base/text.hpp"

namespace gpuenv {

bool surely_names_profile(std::string_view text, std::string_view name) {
    // Every other key whose value is an object is the name of a profile. A test holds this list to the schema.
    constexpr std::array own_keys{"modules", "profiles", "partitions", "gate",    "gpu",
                                  "env",     "set",      "default",    "prepend", "append"};
    const std::size_t at = text.find(fmt::format("\"{}\": {{", name));
    if (at == std::string_view::npos || contains(own_keys, name) || mentions(name, "\"") || mentions(text, "/*"))
        return false;
    const std::size_t line = text.rfind('\n', at) + 1;
    return !mentions(text.substr(line, at - line), "//");
}

}  // namespace gpuenv
