#pragma once

#include "base/text.hpp"
#include "base/version.hpp"

namespace gpuenv {

/// What a wheel asks of another package.
struct PackageRequirement {
    std::string name;    ///< In lower case, with dashes.
    std::string limits;  ///< ">=9.8,<10"
    bool is_of_extra = false;

    [[nodiscard]] bool allows(const Version& version) const;
    /// The oldest version that it allows, if it names one.
    [[nodiscard]] std::optional<Version> floor() const;
    [[nodiscard]] std::string text() const { return name + limits; }
};

/// From "name[extra] (>=1,<2); marker". Nothing if the marker is not known to hold on this machine.
std::optional<PackageRequirement> parse_requirement(std::string_view text);

/// The `Requires-Dist` lines of a METADATA file.
std::vector<PackageRequirement> requirements_in(std::string_view metadata);

}  // namespace gpuenv
