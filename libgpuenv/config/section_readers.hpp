#pragma once

#include "config/config.hpp"
#include "config/config_value.hpp"

namespace gpuenv {

std::vector<EnvRule> read_env(const ConfigValue& value);
/// The `modules` at the top of a file, which every profile starts from.
void read_shared_modules(const ConfigValue& value, Config& config);
/// `gate` is the section beside these profiles. A brace in the wrong place can put its settings among them.
void read_profiles(const ConfigValue& value, Profiles& profiles, GateSettings& gate);

GateSettings read_gate(const ConfigValue& value);
/// A key that is like no other may have been meant for the gate.
void read_stray_gate(const StrayMember& stray, GateSettings& gate);

/// Fills `config.names`, and checks that each alias, `extends`, `default` and `allow` leads to one profile. A profile
/// or a rule with a name that does not is broken.
void link_references(Config& config);

}  // namespace gpuenv
