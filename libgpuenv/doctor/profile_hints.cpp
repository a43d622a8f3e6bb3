#include "doctor/profile_hints.hpp"

#include <fmt/format.h>

#include <set>

#include "base/file_memory.hpp"
#include "config/catalog.hpp"

namespace gpuenv::doctor {
namespace {

/// Each try loads the profile's modules, so a hint is not worth more of them.
constexpr std::size_t profiles_tried_for_hints = 16;

}  // namespace

void suggest_profiles(const JobContext& context, const Installed& installed, ElfFiles& files,
                      std::vector<Finding>& findings, const std::function<void(std::string_view)>& show_progress) {
    if (findings.empty() || findings.front().severity == Severity::note) return;
    Strings names = Catalog(context.config, context.partition).allowed();
    names.resize(std::min(names.size(), profiles_tried_for_hints));
    const FileMemory memory;
    std::set<const Finding*> fixed;
    for (const std::string& name : names) {
        show_progress("trying profile " + name);
        const ProfileFit fit = try_profile(name, context, installed, files);
        for (Finding& finding : findings) {
            const bool persists = has_any(
                fit.findings, [&](auto& other) { return other.id == finding.id && other.severity != Severity::note; });
            if (fit.incompatibility.empty() && finding.severity != Severity::note && !persists &&
                fixed.insert(&finding).second) {
                finding.fix += fmt::format("  # or use the site's profile: --gpuenv={}", name);
            }
        }
    }
}

}  // namespace gpuenv::doctor
