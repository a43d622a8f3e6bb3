#pragma once

#include "base/file_fetch.hpp"
#include "config/config_reader.hpp"

namespace gpuenv {

Path drop_in_directory(const Path& file);
/// In name order.
std::vector<Path> drop_in_files(const Path& file);

/// Starts to read `file`, or the site's if that is empty, and then its drop-ins. Its functions throw ConfigError, also
/// if the files do not answer in time.
class ConfigReading {
public:
    /// `root` leads to the node's own files from inside a container.
    explicit ConfigReading(const Path& file, const Path& root = {});

    Config config(Seconds timeout = config_timeout);
    /// The same on all nodes that have the same settings, whatever their comments, spaces and line ends.
    std::string fingerprint();

private:
    const std::vector<ConfigText>& texts(Seconds timeout);

    Path file_;
    Path root_;
    FileFetch first_;  ///< The main file, and the directory of drop-ins.
    std::vector<ConfigText> texts_;
};

Config load_config(const Path& file);

}  // namespace gpuenv
