#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "config/config.hpp"

namespace gpuenv {

/// A config of which no part can be used. Its message is the first problem.
class ConfigError : public Error {
public:
    explicit ConfigError(Strings problems);

    /// Each starts with its file and place.
    [[nodiscard]] const Strings& problems() const { return problems_; }

private:
    Strings problems_;
};

struct ConfigText {
    std::string file;
    std::string text;
};

/// Reads the main file's text and then its drop-ins'. An error breaks only the part that holds it. Throws ConfigError
/// if a file is not a JSON object, or has another version.
Config parse_config(const std::vector<ConfigText>& texts);

/// Reads the one profile in a project's file, whose absolute path becomes its name. Throws if the text is not JSON.
Profile parse_project_profile(const ConfigText& project, Strings& problems);

}  // namespace gpuenv
