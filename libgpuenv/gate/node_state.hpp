#pragma once

#include <string_view>

namespace gpuenv::gate {

// What sinfo's "%T" says of a node. It ends in a mark for some flags, as in "idle~".

/// No job is running or ending there.
bool is_empty_state(std::string_view state);

/// Slurm is to reboot it, or is switching it on or off. Resuming it would cancel that.
bool is_in_transition(std::string_view state);

/// Slurm's power saving has switched it off.
inline bool is_powered_down(std::string_view state) {
    return state.ends_with('~');
}

/// Someone has taken it out of service. `reason` is sinfo's "%E".
bool is_out_of_service(std::string_view state, std::string_view reason);

}  // namespace gpuenv::gate
