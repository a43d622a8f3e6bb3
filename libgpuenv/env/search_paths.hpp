#pragma once

#include <optional>

#include "base/files.hpp"
#include "env/env_builder.hpp"

namespace gpuenv {

/// The PATH of a job that has none, as under `--export=NONE`.
inline constexpr const char* fallback_path = "/usr/local/bin:/usr/bin:/bin";

/// Where a shell with this environment looks for programs.
Strings program_directories(const Environment& environment);
/// The program that a shell with this environment would run.
std::optional<Path> find_program(std::string_view name, const Environment& environment);

/// Whether the loader searches this directory anyway. At the front of LD_LIBRARY_PATH, it would put every system
/// library ahead of the copies that programs bring.
bool is_system_library_directory(const Path& directory);
bool is_system_program_directory(const Path& directory);

// These put a directory first, unless it is one of the system's own.
void add_program_directory(const Path& directory, EnvBuilder& builder);
void add_library_directory(const Path& directory, const std::string& variable, EnvBuilder& builder);
void add_header_directory(const Path& directory, EnvBuilder& builder);

/// Takes out what no profile may add, whichever rule or module added it: empty entries, and system or `stubs`
/// directories on LD_LIBRARY_PATH. The job's own entries stay.
void remove_harmful_entries(EnvBuilder& builder);

}  // namespace gpuenv
