#pragma once

#include "doctor/python/installed.hpp"
#include "gpu/gpu_target.hpp"
#include "profile/toolkit.hpp"

namespace gpuenv::doctor {

/// What happens when one framework or one compiled extension is imported.
struct Import {
    std::string title;
    const Framework* framework;  ///< Null for an extension.
    Path root;
    std::vector<LibraryRef> libraries;  ///< Those that it brings in.
    std::vector<LinkFailure> failures;
    Strings absent_for_gpu;  ///< Libraries that it finds nowhere, and quietly does without.

    /// Null if it brings none whose name starts so.
    [[nodiscard]] LibraryRef library(std::string_view name_prefix) const;
};

/// Everything that the diagnoses go by, read from files.
class Inspection {
public:
    Inspection(const Installed& own_files, const Environment& variables, GpuTarget own_target, ElfFiles& elf_files);

    const Installed& installed;
    const Environment& environment;
    GpuTarget target;
    LibrarySearch search;
    std::optional<Toolkit> toolkit;  ///< The one that builds would use.
    std::optional<Version> nvcc;
    std::vector<Import> imports;  ///< The frameworks, then the extensions.

    /// A fresh process that imports `earlier` and then `later`, as seen by the later one.
    [[nodiscard]] Import import_after(const Import& earlier, const Framework& later) const;

private:
    [[nodiscard]] Loader start_python() const;
    void use_package_search(Loader& loader, const Path& packages, bool prefers_wheels) const;
    Import import_framework(const Framework& framework, Loader& loader) const;
    Import import_extension(const Path& file, Loader& loader) const;
    [[nodiscard]] bool is_extension(const Path& file) const;
};

}  // namespace gpuenv::doctor
