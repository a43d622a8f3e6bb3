#include "doctor/preview.hpp"

#include "base/error.hpp"
#include "profile/scripts/read_only.hpp"

namespace gpuenv::doctor {

Preview preview_of(const Environment& now, const std::function<Environment()>& apply) {
    const auto left_out = [] { return ReadOnly::current() == nullptr ? Strings() : ReadOnly::current()->left_out(); };
    Preview preview{now, std::nullopt};
    std::string consequence = "the job's environment may differ from the one that was checked";
    try {
        preview.environment = apply();
    } catch (const Error& error) {
        if (left_out().empty() || error.status() == Exit::usage) throw;
        consequence = "the profile could not be applied, and the environment was checked without it";
    }
    if (left_out().empty()) return preview;
    preview.not_run =
        Finding{"not-followed", Severity::note, fmt::format("{}; {}", not_run_text(left_out()), consequence),
                "add --run, which applies the profile as a job does"};
    return preview;
}

}  // namespace gpuenv::doctor
