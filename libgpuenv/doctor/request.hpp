#pragma once

#include <functional>

#include "doctor/finding.hpp"
#include "gpu/gpu_target.hpp"
#include "launch/switching.hpp"

namespace gpuenv::doctor {

using ApplyProfile = std::function<Environment(const Environment&)>;

/// What `gpuenv doctor` or `gpuenv suggest` is asked.
struct DoctorRequest {
    Path config_file;
    Environment environment;
    Value partition{};
    std::optional<std::size_t> kind{};  ///< Of the partition's nodes, as `for_kind` takes it.
    Value profile{};
    Value path{};                        ///< A script, a Python, an environment, a directory or a native program.
    std::optional<Strings> arguments{};  ///< A script's, if they are given.
    std::optional<std::vector<GpuArch>> archs{};
    std::optional<Version> driver{};
    Changes script_changes{};        ///< What a script does to the environment after any profile.
    Strings ignored{};               ///< The ids of findings to leave out.
    bool run = false;                ///< Also import each GPU package, and compute.
    AutoActivation activate_auto{};  ///< Needed with a `partition` or a `profile`.
    /// Applies the profile in the module tree of that `kind`.
    std::function<Environment(const Environment&, const ApplyProfile&)> in_tree =
        [](const Environment& now, const ApplyProfile& apply) { return apply(now); };
    TextMap node_variables{};  ///< The site's variables that name that tree, with their values there.
    std::function<void(std::string_view)> show_notice = [](std::string_view) {};
    std::function<void(std::string_view)> show_progress = [](std::string_view) {};
};

/// Where the request's job would run.
struct Destination {
    Config config;  ///< Empty if there is none, or if it is broken and nothing was asked of it.
    std::string partition;
    GpuTarget target;
};

Destination destination_of(const DoctorRequest& request);

/// For when Slurm does not answer.
Strings partitions_in(const Config& config);
/// Otherwise a typing mistake would only give a report with fewer checks.
void require_partition(const std::string& name, const Config& config, const Environment& environment);

/// A job's environment under its profile. Under `ReadOnly`, it is what the site's scripts alone show.
struct Preview {
    Environment environment;
    std::optional<Finding> not_run;  ///< Names the user's scripts that the job would run as well.
};

/// With neither a profile nor a partition, the question is about the environment as it is.
Preview preview_job(const DoctorRequest& request, const Destination& destination);

}  // namespace gpuenv::doctor
