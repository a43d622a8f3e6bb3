#include "base/version.hpp"

#include <fmt/format.h>

#include <array>

#include "base/text.hpp"

namespace gpuenv {

std::string Version::release() const {
    return fmt::format("{}.{}", major, minor);
}

std::optional<Version> parse_version(std::string_view text) {
    const Strings parts = split(text, '.');
    std::array<int, 3> numbers{};
    if (parts.empty() || parts.size() > numbers.size()) return std::nullopt;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        const auto number = parse_number(parts[i]);
        if (!number) return std::nullopt;
        numbers.at(i) = *number;
    }
    return Version{numbers[0], numbers[1], numbers[2]};
}

std::optional<Version> leading_version(std::string_view text) {
    Strings numbers = words(number_after(text, ""), ".");
    numbers.resize(std::min<std::size_t>(numbers.size(), 3));
    return parse_version(join(numbers, "."));
}

}  // namespace gpuenv
