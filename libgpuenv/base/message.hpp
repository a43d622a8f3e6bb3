#pragma once

#include <syslog.h>

#include <string_view>

namespace gpuenv {

/// Prints "gpuenv: MESSAGE" on standard error, as one line whatever the message holds.
void tell(std::string_view message);

/// One line in syslog under the name "gpuenv", whatever the message holds. `priority` is LOG_INFO or the like.
/// A syslog that has stalled costs a second, once, and the lines.
void log_line(int priority, std::string_view message);

}  // namespace gpuenv
