#pragma once

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "env/environment.hpp"

namespace gpuenv::explain {

struct Explanation {
    Json json;
    Exit status = Exit::fine;
};

/// `subject` is a job's id, "last", a file, or "-" for standard input.
Explanation explain_failure(const std::string& subject, const Path& config_file, const Environment& environment);

}  // namespace gpuenv::explain
