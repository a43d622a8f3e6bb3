#pragma once

#include "config/config_reader.hpp"

namespace gpuenv {

/// The settings travel in one variable of the job. That holds 128 KiB, and the encoding can triple the size.
inline constexpr std::size_t project_size_limit = std::size_t{32} << 10U;

/// The name of the profile in the file that `given` leads to: its absolute path.
std::string project_name(const std::string& given);

/// Throws if the file is missing or too large, or does not answer.
ConfigText read_project_file(const std::string& name);

/// The file without what does not act on a job: its comments and its description.
ConfigText only_settings(const ConfigText& project);

/// `site` with the project's profile among its own. Throws with every mistake in the file.
Config with_project_profile(Config site, const ConfigText& project);

}  // namespace gpuenv
