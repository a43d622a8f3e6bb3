#pragma once

#include "config/config.hpp"
#include "doctor/inspection.hpp"

namespace gpuenv::doctor {

/// What the config says of a partition's GPUs.
GpuTarget partition_target(const Config& config, const std::string& partition);

/// This machine's GPUs or, where it shows none, the partition's.
GpuTarget local_target(const Config& config, const std::string& partition, const Environment& environment);

/// The libcuda that a program would get.
std::optional<Library> find_libcuda(const Inspection& inspection);

/// A forward-compatibility libcuda, which is loaded in place of the driver's own.
struct ExtraDriver {
    Library library;
    Version version;
    std::string incompatibility;  ///< Empty if it works on the target, or if that cannot be told.
};

std::optional<ExtraDriver> find_extra_driver(const Inspection& inspection);

/// The driver that programs would really use, which such a libcuda can make newer than the node's.
std::optional<Version> effective_driver(const Inspection& inspection);

}  // namespace gpuenv::doctor
