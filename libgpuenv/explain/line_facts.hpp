#pragma once

#include <optional>
#include <string>

#include "explain/problem.hpp"

namespace gpuenv::explain {

// What one line of a log says beside its message.

/// The process that printed a line, as far as the line tells.
struct Speaker {
    std::optional<int> task;  ///< By `srun --label`, or by srun's own report.
    std::optional<int> rank;  ///< By the framework. Under torchrun, a task has several.
    std::string node;
};
Speaker speaker_of(std::string_view line);

/// How seriously the line's own author means it.
enum class Tone { plain, warning, information };
Tone tone_of(const MatchedLine& line);

/// Whether it is a command that a shell prints under `set -x`.
bool is_shell_trace(std::string_view line);

/// torch puts "[rank3]: " before an exception only if nothing has caught it.
bool is_uncaught(std::string_view line);

/// Whether it reports a step of a computation, such as "epoch 3" or "loss=0.41".
bool shows_progress(std::string_view line);
/// Whether it is a progress bar that has begun to move.
bool shows_bar(std::string_view line);
/// Whether it says that the work is done.
bool shows_success(std::string_view line);

/// Whether the line, or the code that raised its exception, deals with GPUs.
bool concerns_devices(const MatchedLine& line);
/// Whether it says in any words that there is no GPU.
bool says_no_gpu(const MatchedLine& line);
/// Whether it finds fault with a path, an argument or data, and with nothing outside the program.
bool complains_of_input(std::string_view line);
/// The name after "No module named". Empty if there is none.
std::string missing_module_in(std::string_view line);

// For rules whose pattern is the end of an exception's class.

/// The exception is being reported, and the line is not the source code that raises or catches it.
bool is_raised(const MatchedLine& line);
/// The same, and its message says nothing about the GPU or the installed software.
bool is_programs_mistake(const MatchedLine& line);
/// The same, and it also says nothing about other processes or the network.
bool is_programs_own_error(const MatchedLine& line);
/// An installed package raised it.
bool is_raised_by_package(const MatchedLine& line);
/// An installed package raised it while it was being imported.
bool is_raised_by_import(const MatchedLine& line);

}  // namespace gpuenv::explain
