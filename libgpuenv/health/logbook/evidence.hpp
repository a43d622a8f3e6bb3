#pragma once

#include "base/json.hpp"
#include "config/config.hpp"
#include "env/environment.hpp"

namespace gpuenv::health {

/// What a vendor asks for, from this node's logbook. It runs nothing on a GPU. `gpu` is empty for all of them, or else
/// a number, a serial number or the start of a UUID. Throws if there is no logbook.
Json gather_evidence(const Config& config, const std::string& gpu, const Environment& environment);

std::string evidence_text(const Json& evidence);

}  // namespace gpuenv::health
