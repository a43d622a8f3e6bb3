// Two wheels that install the same library, so that the last one installed wins.
#include <fmt/format.h>

#include "doctor/blame.hpp"
#include "doctor/diagnoses.hpp"
#include "doctor/python/installer.hpp"

namespace gpuenv::doctor {
namespace {

/// The one for the framework's CUDA, or else the newest.
const Claim& claim_to_keep(const std::vector<Claim>& claims, const Framework* framework) {
    const auto rank = [&](const Claim& claim) {
        const std::string major =
            framework != nullptr && framework->cuda ? std::to_string(framework->cuda->major) : "none";
        const std::string& name = claim.owner.name;
        return std::tuple(mentions(name, "-cu" + major) || mentions(name, "-cuda" + major), mentions(name, "gpu"),
                          leading_version(claim.owner.version));
    };
    return *std::ranges::max_element(claims, {}, rank);
}

/// Such as "; the installed copy is missing ncclCommRegister, ...". Empty if that copy works.
std::string harm_from(const Path& file, const Inspection& inspection) {
    for (const Import& import : inspection.imports) {
        for (const LinkFailure& failure : import.failures) {
            if (cause_of(failure, inspection) != Cause{Cause::Kind::file, resolved(file)}) continue;
            return fmt::format("; the installed copy is missing {}, which {} needs", readable_symbol(failure.wanted),
                               failure.user->shown());
        }
    }
    return "";
}

bool is_displaced_by_site(const Path& file, const Inspection& inspection) {
    return has_any(inspection.imports, [&](const Import& import) {
        const LibraryRef used = import.library(file.filename().native());
        return used && used->route == Route::site;
    });
}

}  // namespace

void wheels_overwrite(const Inspection& inspection, Findings& findings) {
    std::vector<Path> shared;
    for (const auto& [file, claims] : inspection.installed.packages.claims) {
        if (claims.size() > 1) shared.push_back(file);
    }
    // Two wheels get one finding, which should name the file that does harm.
    std::stable_partition(shared.begin(), shared.end(),
                          [&](const Path& file) { return !harm_from(file, inspection).empty(); });
    for (const Path& file : shared) {
        const std::vector<Claim>& claims = inspection.installed.packages.claims.at(file);
        const Claim& kept = claim_to_keep(claims, inspection.installed.main_framework());
        Strings titles;
        Strings others;
        for (const Claim& claim : claims) {
            titles.push_back(claim.owner.name + " " + claim.owner.version);
            if (&claim != &kept && (claim.hash != kept.hash || claim.hash.empty())) others.push_back(claim.owner.name);
        }
        if (others.empty()) continue;
        std::sort(titles.begin(), titles.end());
        const std::string names = join(titles, " and ");
        const std::string harm = harm_from(file, inspection);
        const bool is_for_gpu = mentions(names, "nvidia") || mentions(names, "cuda") || mentions(names, "gpu") ||
                                mentions(names, "tensorflow");
        const bool is_replaced = is_displaced_by_site(file, inspection);
        // Uninstalling the others would take away their other files, and packages may depend on them.
        const std::string fix = Installer(inspection.installed).reinstall(kept.owner);
        if (kept.is_on_disk) {
            findings.add({Cause::Kind::overlapping_wheels, names},
                         {"wheels-overwrite", Severity::note,
                          fmt::format("{} both install {}; the copy of {} is in place, as it should be", names,
                                      file.native(), kept.owner.name),
                          fmt::format("if you ever uninstall or upgrade {}, then run: {}", join(others, " or "), fix)});
            continue;
        }
        const Severity severity = (is_for_gpu || !harm.empty()) && !is_replaced ? Severity::error : Severity::note;
        findings.add({Cause::Kind::overlapping_wheels, names},
                     {"wheels-overwrite", severity,
                      fmt::format("{} both install {}{}", names, file.native(),
                                  is_replaced ? "; this profile uses the site's copy instead" : harm),
                      fix});
        findings.mark_explained({Cause::Kind::file, resolved(file)}, severity);
    }
}

}  // namespace gpuenv::doctor
