// A package that loads another copy of a CUDA library, which a framework then reuses if it is imported later.
#include <fmt/format.h>

#include "doctor/blame.hpp"
#include "doctor/diagnoses.hpp"
#include "doctor/fixes.hpp"
#include "elf/library_version.hpp"
#include "gpu/library_names.hpp"

namespace gpuenv::doctor {
namespace {

std::optional<Version> version_of(const Library& library) {
    return leading_version(library_version(library.path, *library.file));
}

void compare(const Import& earlier, const Import& later, const Inspection& inspection, Findings& findings) {
    for (const LibraryRef& first : earlier.libraries) {
        const LibraryRef own = is_cuda_library(first->name()) ? later.library(first->name()) : nullptr;
        if (!own || own->file == first->file || own->name() != first->name()) continue;
        const std::vector<LinkFailure> failures = inspection.import_after(earlier, *later.framework).failures;
        const LinkFailure* failure = find_first(failures, [&](const LinkFailure& candidate) {
            const LibraryRef suspect = suspect_for(candidate, inspection);
            return suspect && suspect->file == first->file;
        });
        const bool is_older = version_of(*first) && version_of(*first) < version_of(*own);
        const std::string harm = is_older ? ", and is older" : "";
        findings.add(
            cause_of(*first),
            {"import-order", failure != nullptr || is_older ? Severity::warning : Severity::note,
             fmt::format("if {} is imported before {}, then {} reuses {} in place of {}; that copy is loaded {}{}",
                         earlier.title, later.title, later.framework->name, first->shown(), own->shown(), first->why(),
                         failure == nullptr ? harm : ", and is missing " + readable_symbol(failure->wanted)),
             fmt::format("import {} first, or: {}", later.framework->name,
                         command_to_prepend("LD_PRELOAD", own->shown()))});
    }
}

}  // namespace

void import_order(const Inspection& inspection, Findings& findings) {
    for (const Import& later : inspection.imports) {
        if (later.framework == nullptr) return;
        for (const Import& earlier : inspection.imports) {
            if (&earlier != &later) compare(earlier, later, inspection, findings);
        }
    }
}

}  // namespace gpuenv::doctor
