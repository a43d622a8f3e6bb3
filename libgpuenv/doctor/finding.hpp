#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/ranges.hpp"

namespace gpuenv::doctor {

enum class Severity { error, warning, note };

struct Finding {
    std::string id;
    Severity severity;
    std::string message;
    std::string fix;
    bool is_about_network = false;  ///< A job that never starts NCCL is not affected.
};

/// What a finding is about. Two findings with the same cause would need the same fix.
struct Cause {
    enum class Kind {
        file,                ///< A file or a directory, by its path.
        library_path_entry,  ///< An entry of LD_LIBRARY_PATH.
        missing_library,     ///< By the name that was searched for.
        missing_symbols,     ///< By the path of the library that needs them.
        overlapping_wheels,  ///< By their names.
        framework_build,     ///< By the framework's name. Another build of it must be installed.
        package_build,       ///< By the package's name. It must be rebuilt or replaced.
        package_kernels,     ///< By the package's name and the GPU that it must be rebuilt for.
        cuda_release,        ///< By its major number. The driver is too old for it.
        ptx,                 ///< By the path of the import that brings it.
        package_libraries,   ///< By the package that does not find them.
        nccl_setting,        ///< By the variable's name.
        site_library,
        host_compiler,
        nvcc,
        xla_tools,
    };

    Kind kind;
    std::string name{};

    bool operator==(const Cause&) const = default;
    bool operator<(const Cause& other) const { return std::tie(kind, name) < std::tie(other.kind, other.name); }
};

/// One cause gets one finding: the gravest, and of those, the one that was added first.
class Findings {
public:
    void add(const Cause& cause, Finding finding) {
        if (!is_news(cause, finding.severity)) return;
        std::erase_if(all_, [&](const auto& entry) { return entry.first == cause; });
        mark_explained(cause, finding.severity);
        all_.emplace_back(cause, std::move(finding));
    }
    /// For a finding that nothing else can report.
    void add(Finding finding) { all_.emplace_back(std::nullopt, std::move(finding)); }
    /// For something that follows from a cause that has a finding of this severity.
    void mark_explained(const Cause& consequence, Severity severity = Severity::error) {
        if (is_news(consequence, severity)) gravest_[consequence] = severity;
    }

    /// Whether an error covers it.
    [[nodiscard]] bool explains(const Cause& cause) const { return !is_news(cause, Severity::error); }
    [[nodiscard]] bool has_error() const {
        return has_any(all_, [](const auto& entry) { return entry.second.severity == Severity::error; });
    }
    [[nodiscard]] std::vector<Finding> all() const {
        std::vector<Finding> findings;
        findings.reserve(all_.size());
        for (const auto& entry : all_) findings.push_back(entry.second);
        return findings;
    }

private:
    [[nodiscard]] bool is_news(const Cause& cause, Severity severity) const {
        return !gravest_.contains(cause) || severity < gravest_.at(cause);
    }

    std::map<Cause, Severity> gravest_;
    std::vector<std::pair<std::optional<Cause>, Finding>> all_;
};

}  // namespace gpuenv::doctor
