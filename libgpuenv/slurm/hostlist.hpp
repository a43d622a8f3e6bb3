#pragma once

#include "base/text.hpp"

namespace gpuenv {

/// "gpu[01-03,7],login" as a list of names. Nothing past 65,536 of them is returned.
Strings expand_hostlist(std::string_view list);

/// The reverse, in the order given.
std::string compress_hostlist(const Strings& names);

/// "2(x3),1" as a number of tasks for each node. Empty if it is malformed.
std::vector<int> expand_task_counts(std::string_view list);

}  // namespace gpuenv
