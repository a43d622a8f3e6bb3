#pragma once

#include <functional>

#include "base/error.hpp"
#include "base/json.hpp"
#include "doctor/inspection.hpp"
#include "launch/switching.hpp"

namespace gpuenv::doctor {

/// What `gpuenv doctor` or `gpuenv suggest` is asked.
struct DoctorRequest {
    Path config_file;
    Environment environment;
    Value partition{};
    Value profile{};
    Value path{};  ///< A Python, an environment, a project's directory or a native program.
    std::optional<std::vector<GpuArch>> archs{};
    std::optional<Version> driver{};
    Strings ignored{};               ///< The ids of findings to leave out.
    bool run = false;                ///< Also import each GPU package, and compute.
    AutoActivation activate_auto{};  ///< Needed with a `partition` or a `profile`.
    std::function<void(std::string_view)> show_notice = [](std::string_view) {};
    std::function<void(std::string_view)> show_progress = [](std::string_view) {};
};

struct FullReport {
    Json json;
    Exit status = Exit::fine;
};

FullReport full_report(const DoctorRequest& request);

/// One report for each of these partitions, or with none, for each that has GPUs in the config. It is `fine` if the
/// environment runs in all of them.
FullReport report_by_partition(DoctorRequest request, Strings partitions);

/// The command that installs a build of `framework` for the request's GPU.
Json suggest_build(const DoctorRequest& request, const std::string& framework);

}  // namespace gpuenv::doctor
