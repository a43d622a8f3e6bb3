#include "config/check_names.hpp"

namespace gpuenv {

Strings level_names() {
    return {"passive", "quick", "deep"};
}

std::string level_name(Level level) {
    return level_names().at(static_cast<std::size_t>(level));
}

std::optional<Level> parse_level(std::string_view name) {
    for (const Level level : {Level::passive, Level::quick, Level::deep}) {
        if (equal_ignoring_case(name, level_name(level))) return level;
    }
    return std::nullopt;
}

}  // namespace gpuenv
