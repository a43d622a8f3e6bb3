#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace gpuenv::doctor {

enum class Severity { error, warning, note };

struct Finding {
    std::string id;
    Severity severity;
    std::string message;
    std::string fix;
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

/// One cause gets one finding, from whichever diagnosis explains it first.
class Findings {
public:
    /// Dropped if `cause` has a finding already.
    void add(const Cause& cause, Finding finding) {
        if (causes_.insert(cause).second) add(std::move(finding));
    }
    /// For a finding that nothing else can report.
    void add(Finding finding) { all_.push_back(std::move(finding)); }
    /// For something that follows from a cause that has a finding.
    void mark_explained(const Cause& consequence) { causes_.insert(consequence); }

    [[nodiscard]] bool explains(const Cause& cause) const { return causes_.contains(cause); }
    [[nodiscard]] const std::vector<Finding>& all() const { return all_; }

private:
    std::set<Cause> causes_;
    std::vector<Finding> all_;
};

}  // namespace gpuenv::doctor
