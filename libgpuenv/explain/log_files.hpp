#pragma once

#include "base/text.hpp"
#include "explain/evidence.hpp"

namespace gpuenv::explain {

/// The files to read when the user names one: the job's output, and then its errors if those are in a file beside it.
/// "-" is standard input. Throws if it is no log.
Strings logs_named_by(const std::string& file);

/// The evidence in one job's logs. Throws if one cannot be read.
Evidence read_logs(const Strings& files);

}  // namespace gpuenv::explain
