#include "doctor/python/requirements.hpp"

namespace gpuenv {
namespace {

struct VersionLimit {
    std::string relation;
    Version version;
    int fixed_parts;  ///< For "==12.*", how many numbers count.
};

std::vector<VersionLimit> limits_in(const std::string& text) {
    std::vector<VersionLimit> limits;
    for (const std::string& limit : split(text, ',')) {
        const std::size_t digits = std::min(limit.find_first_of("0123456789"), limit.size());
        const auto version = leading_version(limit.substr(digits));
        if (version)
            limits.push_back(
                {limit.substr(0, digits), *version,
                 limit.ends_with('*') ? static_cast<int>(std::count(limit.begin(), limit.end(), '.')) : 3});
    }
    return limits;
}

/// Only conditions that are joined by "and" are understood, and only those about the system.
bool holds_here(std::string_view marker) {
#ifdef __x86_64__
    const std::string machine = "x86_64";
#else
    const std::string machine = "aarch64";
#endif
    const Strings parts = words(lowercase(marker), "()'\"=");
    for (std::size_t i = 0; i < parts.size(); i += 3) {
        if (i + 1 >= parts.size() || (i + 2 < parts.size() && parts[i + 2] != "and")) return false;
        if (parts[i] != "extra" && parts[i + 1] != "linux" && parts[i + 1] != machine) return false;
    }
    return true;
}

}  // namespace

bool PackageRequirement::allows(const Version& version) const {
    return !has_any(limits_in(limits), [&](const VersionLimit& limit) {
        const Version own{version.major, limit.fixed_parts > 1 ? version.minor : 0,
                          limit.fixed_parts > 2 ? version.patch : 0};
        if (limit.relation.starts_with("==")) return own != limit.version;
        if (limit.relation == ">=" || limit.relation == "~=" || limit.relation == ">") return own < limit.version;
        return (limit.relation == "<" && own >= limit.version) || (limit.relation == "<=" && own > limit.version);
    });
}

std::optional<Version> PackageRequirement::floor() const {
    for (const VersionLimit& limit : limits_in(limits)) {
        if (!limit.relation.starts_with('<') && limit.relation != "!=") return limit.version;
    }
    return std::nullopt;
}

std::optional<PackageRequirement> parse_requirement(std::string_view text) {
    const std::string_view marker = mentions(text, ";") ? text.substr(text.find(';') + 1) : "";
    if (mentions(text, "@") || !holds_here(marker)) return std::nullopt;
    const std::string wanted = lowercase(join(words(text.substr(0, text.find(';')), "()"), ""));
    PackageRequirement requirement{wanted.substr(0, wanted.find_first_of("[<>=!~")),
                                   wanted.substr(std::min(wanted.find_first_of("<>=!~"), wanted.size())),
                                   mentions(marker, "extra")};
    std::replace(requirement.name.begin(), requirement.name.end(), '_', '-');
    return requirement;
}

std::vector<PackageRequirement> requirements_in(std::string_view metadata) {
    constexpr std::string_view key = "Requires-Dist:";
    std::vector<PackageRequirement> requirements;
    for (const std::string& line : split(metadata.substr(0, metadata.find("\n\n")), '\n')) {
        if (!line.starts_with(key)) continue;
        if (const auto requirement = parse_requirement(std::string_view(line).substr(key.size())))
            requirements.push_back(*requirement);
    }
    return requirements;
}

}  // namespace gpuenv
