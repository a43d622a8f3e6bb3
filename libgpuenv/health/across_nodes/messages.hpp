#pragma once

// What the tasks of a step and their leader say to each other, as one line of JSON each:
//
//     task                       leader
//     Hello                -->
//                          <--   Welcome
//     TaskFacts            -->
//                          <--   RoundBegins     \  once for each round, and
//                          <--   NcclGroup        | the last three only for
//     MadeId, from rank 0  -->                    | the tasks that are in
//     Attempt              -->                   /  one of its trials
//                          <--   Conclusion
//
// No message holds a path, a command or a variable, so none decides what another node runs.

#include <variant>

#include "health/across_nodes/facts.hpp"

namespace gpuenv::health {

struct Hello {
    std::string step;
    TaskId task;
};

struct Welcome {
    std::string step;
};

struct RoundBegins {
    int round = 0;
};

struct MadeId {
    NcclId id;
};

struct Conclusion {
    Exit verdict = Exit::unchecked;  ///< Of the whole step.
    std::vector<Result> results{};   ///< To add to the task's own report.
};

using StepMessage = std::variant<Hello, Welcome, TaskFacts, RoundBegins, NcclGroup, MadeId, Attempt, Conclusion>;

std::string encode_step_message(const StepMessage& message);
/// Nothing unless the line is a whole message, with results only of known checks.
std::optional<StepMessage> decode_step_message(std::string_view line);

}  // namespace gpuenv::health
