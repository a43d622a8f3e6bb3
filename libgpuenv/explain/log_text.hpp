#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace gpuenv::explain {

/// Reads a log to its end, in constant memory, and passes it on in pieces without colours, cursor movements or
/// no-break spaces. A piece ends where a line does. A line that is too long for that comes in pieces that overlap.
///
/// Throws if it cannot be read. `name` is for that message.
void read_in_pieces(int descriptor, const std::string& name, const std::function<void(std::string_view)>& take);

/// Throws if the file is a script, a program or a container image. The messages in those would pass for a job's.
void require_log(const std::string& file);

/// Whether the start of a file is not text. A real log can have such a part too.
bool is_binary(std::string_view start);

/// A few hundred bytes of `line`, around `place`.
std::string part_around(std::string_view line, std::size_t place);

/// Valid UTF-8 on one line, which is safe for a terminal.
std::string quotable(const std::string& text);

}  // namespace gpuenv::explain
