#pragma once

#include <array>

#include "env/env_builder.hpp"

namespace gpuenv {

// A script starts Apptainer, so nothing can know beforehand that it will, or with which options. gpuenv therefore gets
// between the two: by a link on PATH, and by the preload library, which notices that its process is one of these.

/// Those that pass the job's variables into a container. shadow/runtime_start.c and cli/CMakeLists.txt list them too.
inline constexpr std::array<std::string_view, 4> runtime_names{"apptainer", "singularity", "ch-run", "shifter"};

bool is_runtime(const Path& program);

/// Puts gpuenv's link on PATH, just ahead of each runtime that is there.
void stand_ahead_of_runtimes(EnvBuilder& builder);

/// The runtime that PATH leads to without gpuenv's links.
std::optional<Path> runtime_behind_link(std::string_view name, const Environment& environment);

/// For a step whose command is the path of a runtime, which no link on PATH can stand ahead of.
Environment watching_for_runtime(const Environment& job);

}  // namespace gpuenv
