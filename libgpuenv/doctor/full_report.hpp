#pragma once

#include <functional>

#include "base/json.hpp"
#include "doctor/inspection.hpp"

namespace gpuenv::doctor {

/// What `gpuenv doctor` is asked.
struct DoctorRequest {
    Path config_file;
    Environment environment;
    Value partition;
    Value profile;
    Value python;  ///< A program, or an environment's directory.
    std::optional<std::vector<GpuArch>> archs;
    std::optional<Version> driver;
    bool run = false;  ///< Also import each framework, and compute.
    std::function<void(std::string_view)> show_notice;
};

struct FullReport {
    Json json;
    bool has_error = false;
};

FullReport full_report(const DoctorRequest& request);

}  // namespace gpuenv::doctor
