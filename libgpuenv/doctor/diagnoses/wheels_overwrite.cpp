// Two wheels that install the same library, so that the last one installed wins.
#include <fmt/format.h>

#include "doctor/blame.hpp"
#include "doctor/diagnoses.hpp"
#include "doctor/symbols.hpp"

namespace gpuenv::doctor {
namespace {

/// The one for the framework's CUDA, or else the newest.
const Claim& rightful(const std::vector<Claim>& claims, const Framework* framework) {
    const auto rank = [&](const Claim& claim) {
        const std::string major =
            framework != nullptr && framework->cuda ? std::to_string(framework->cuda->major) : "none";
        const std::string& name = claim.owner.name;
        return std::tuple(mentions(name, "-cu" + major) || mentions(name, "-cuda" + major), mentions(name, "gpu"),
                          leading_version(claim.owner.version));
    };
    return *std::max_element(claims.begin(), claims.end(),
                             [&](auto& left, auto& right) { return rank(left) < rank(right); });
}

/// Such as "; it lacks ncclCommRegister, which libtorch_cuda.so needs". Empty if the file that is there serves.
std::string harm_from(const Path& file, const Survey& survey) {
    for (const Import& import : survey.imports) {
        for (const LinkFailure& failure : import.failures) {
            if (cause_of(failure, survey) != Cause{Cause::Kind::file, resolved(file)}) continue;
            return fmt::format("; the copy that is there lacks {}, which {} needs", readable_symbol(failure.wanted),
                               failure.user->shown());
        }
    }
    return "";
}

bool is_displaced_by_site(const Path& file, const Survey& survey) {
    return has_any(survey.imports, [&](const Import& import) {
        const LibraryRef used = import.library(file.filename().native());
        return used && used->route == Route::site;
    });
}

}  // namespace

void wheels_overwrite(const Survey& survey, Findings& findings) {
    for (const auto& [file, claims] : survey.installed.packages.claims) {
        if (claims.size() < 2) continue;
        const Claim& kept = rightful(claims, survey.installed.main_framework());
        Strings titles;
        Strings others;
        for (const Claim& claim : claims) {
            titles.push_back(claim.owner.name + " " + claim.owner.version);
            if (&claim != &kept && (claim.hash != kept.hash || claim.hash.empty()))
                others.push_back(shell_word(claim.owner.name));
        }
        if (others.empty()) continue;
        const std::string names = join(titles, " and ");
        const std::string harm = harm_from(file, survey);
        const bool is_for_gpu = mentions(names, "nvidia") || mentions(names, "cuda") || mentions(names, "gpu") ||
                                mentions(names, "tensorflow");
        const bool is_cured = is_displaced_by_site(file, survey);
        const std::string pip = survey.installed.python.pip();
        // Removing one deletes the shared file, so the other must be installed again.
        findings.add({Cause::Kind::overlapping_wheels, names},
                     {"wheels-overwrite", (is_for_gpu || !harm.empty()) && !is_cured ? Severity::error : Severity::note,
                      fmt::format("{} both install {}{}", names, file.native(),
                                  is_cured ? "; this profile uses the site's copy instead" : harm),
                      fmt::format("{0} uninstall {1}{2} && {0} install --force-reinstall --no-deps {3}", pip,
                                  survey.installed.python.kind == PythonKind::uv ? "" : "-y ", join(others, " "),
                                  shell_word(kept.owner.pinned()))});
        findings.mark_explained({Cause::Kind::file, resolved(file)});
    }
}

}  // namespace gpuenv::doctor
