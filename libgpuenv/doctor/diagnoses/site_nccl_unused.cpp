// The profile's NCCL, where a framework does not get it.
#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "doctor/shadow_model.hpp"
#include "env/variables.h"

namespace gpuenv::doctor {

void site_nccl_unused(const Inspection& inspection, Findings& findings) {
    const std::string site = text_of(inspection.environment, site_nccl_variable);
    for (const Import& import : inspection.imports) {
        if (site.empty() || import.framework == nullptr) return;
        const LibraryRef used = import.library("libnccl.so");
        if (used ? same_file(used->path, site) : !is_linked_with_static_nccl(import.root)) continue;
        const std::string instead =
            used ? fmt::format("it gets {}, {}", used->shown(), used->why()) : "NCCL is statically linked into it";
        findings.add({"site-nccl-unused", Severity::note,
                      fmt::format("{} does not use the site's {}: {}", import.title, site, instead), ""});
        return;  // Once is enough: the first framework to load NCCL decides for the others.
    }
}

}  // namespace gpuenv::doctor
