// Parts of one library from two installs. Every symbol resolves, and a computation fails later.
#include <fmt/format.h>

#include <array>

#include "doctor/blame.hpp"
#include "doctor/diagnoses.hpp"
#include "doctor/fixes.hpp"

namespace gpuenv::doctor {

void split_library(const Inspection& inspection, Findings& findings) {
    // The main library, and how the names of its parts start.
    constexpr std::array<std::pair<const char*, const char*>, 5> families{{{"libcublas.so", "libcublasLt.so"},
                                                                           {"libcudnn.so", "libcudnn_"},
                                                                           {"libnvrtc.so", "libnvrtc-builtins"},
                                                                           {"libcusolver.so", "libcusolverMg"},
                                                                           {"libcufft.so", "libcufftw"}}};
    for (const Import& import : inspection.imports) {
        for (const auto& [main_name, part_name] : families) {
            const LibraryRef whole = import.library(main_name);
            for (const LibraryRef& part : whole ? import.libraries : std::vector<LibraryRef>()) {
                if (!part->name().starts_with(part_name) ||
                    same_file(whole->path.parent_path() / part->name(), part->path) ||
                    resolved(part->path).parent_path() == resolved(whole->path).parent_path()) {
                    continue;
                }
                const Library& stray = command_to_drop(*whole, inspection.environment).empty() ? *part : *whole;
                const std::string drop = command_to_drop(stray, inspection.environment);
                findings.add(cause_of(stray),
                             {"split-library", Severity::warning,
                              fmt::format("{} gets {} and {}, which must come from one install; {} is loaded {}",
                                          import.title, whole->shown(), part->shown(), stray.name(), stray.why()),
                              drop.empty() ? command_to_reinstall(whole->shown(), inspection) : drop});
            }
        }
    }
}

}  // namespace gpuenv::doctor
