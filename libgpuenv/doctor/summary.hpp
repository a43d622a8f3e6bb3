#pragma once

#include "base/json.hpp"
#include "doctor/inspection.hpp"

namespace gpuenv::doctor {

/// The Python, its frameworks and the libraries that they get, the compilers and the target.
Json summarize(const Inspection& inspection);

}  // namespace gpuenv::doctor
