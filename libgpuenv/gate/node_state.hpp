#pragma once

#include <string_view>

namespace gpuenv::gate {

// What sinfo's "%T" says of a node. It ends in a mark for some flags, as in "idle~".

/// No job is running or ending there.
bool is_empty_state(std::string_view state);

/// Someone has taken it out of service. `reason` is sinfo's "%E".
bool is_out_of_service(std::string_view state, std::string_view reason);

}  // namespace gpuenv::gate
