#pragma once

#include "config/config.hpp"
#include "config/config_value.hpp"

namespace gpuenv {

GateSettings read_gate(const ConfigValue& value);
/// A key that is like no other may have been meant for the gate.
void read_stray_gate(const StrayMember& stray, GateSettings& gate);

}  // namespace gpuenv
