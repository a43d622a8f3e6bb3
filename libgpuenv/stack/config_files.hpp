#pragma once

#include "rules/config.hpp"
#include "rules/environment.hpp"

namespace gpuenv {

Path drop_in_folder(const Path& file);
/// In name order.
std::vector<Path> drop_in_files(const Path& file);

/// Reads `file`, or the site's if that is empty, and then its drop-ins. Throws ConfigError, also if the files do not
/// answer in time.
Config load_config(const Path& file, Seconds timeout = config_timeout);

/// The config to apply `name` by. If `file` is broken or no longer offers that profile, the job's saved copy serves.
Config config_with_profile(const Path& file, const std::string& name, const std::string& partition,
                           const Environment& job);

/// Like `known_name`. A large file is first searched rather than parsed, since the node parses it anyway.
std::string known_name_in(const Path& file, std::string_view name);

}  // namespace gpuenv
