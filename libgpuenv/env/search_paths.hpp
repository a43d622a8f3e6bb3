#pragma once

#include <optional>

#include "base/files.hpp"
#include "env/draft.hpp"

namespace gpuenv {

/// The PATH of a job that has none, as under `--export=NONE`.
inline constexpr const char* fallback_path = "/usr/local/bin:/usr/bin:/bin";

/// Where a shell with this environment looks for programs.
Strings program_folders(const Environment& environment);
/// The program that a shell with this environment would run.
std::optional<Path> find_program(std::string_view name, const Environment& environment);

/// Whether the loader searches this folder anyway. At the front of LD_LIBRARY_PATH, it would put every system library
/// ahead of the copies that programs bring.
bool is_system_library_folder(const Path& folder);
bool is_system_program_folder(const Path& folder);

// These put a folder first, unless it is one of the system's own.
void add_program_folder(const Path& folder, Draft& draft);
void add_library_folder(const Path& folder, const std::string& variable, Draft& draft);
void add_header_folder(const Path& folder, Draft& draft);

/// Takes out what no profile may add, whichever rule or module added it: empty entries, and system or `stubs` folders
/// on LD_LIBRARY_PATH. The job's own entries stay.
void remove_harmful_entries(Draft& draft);

}  // namespace gpuenv
