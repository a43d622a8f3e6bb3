#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace gpuenv {

struct Version {
    int major = 0;
    int minor = 0;
    int patch = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the generated "<=> 0" for a null pointer.
    auto operator<=>(const Version&) const = default;

    /// "12.4"
    [[nodiscard]] std::string release() const;
};

/// Reads "12", "12.4" or "550.90.07".
std::optional<Version> parse_version(std::string_view text);
/// The first three numbers of "12.4.5.8", "2.5.1+cu124" or "14.0.0rc1".
std::optional<Version> leading_version(std::string_view text);

}  // namespace gpuenv
