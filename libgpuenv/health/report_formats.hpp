#pragma once

#include "base/json.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

Json to_json(const Report& report);
std::string to_text(const Report& report);

}  // namespace gpuenv::health
