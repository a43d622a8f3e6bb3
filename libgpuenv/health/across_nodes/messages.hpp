// What the tasks of a step and their leader say to each other, as one line of JSON each:
//
//     task                       leader
//     Hello                -->
//                          <--   Challenge
//     Proof                -->
//                          <--   Proof
//     TaskFacts            -->
//                          <--   RoundBegins     \  once for each round, and
//                          <--   NcclGroup        | the last three only for
//     MadeId, from rank 0  -->                    | the tasks that are in
//     Attempt              -->                   /  one of its trials
//                          <--   Conclusion
//
// No message holds a path, a command or a variable, so none decides what another node runs.
#pragma once

#include <variant>

#include "base/files.hpp"
#include "health/across_nodes/facts.hpp"

namespace gpuenv::health {

struct Hello {
    std::string step;
    TaskId task;
    std::string nonce{};
};

struct Challenge {
    std::string nonce;
};

/// That the sender belongs to the step. Nothing else is believed before it.
struct Proof {
    std::string signature;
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

using StepMessage =
    std::variant<Hello, Challenge, TaskFacts, RoundBegins, NcclGroup, MadeId, Attempt, Conclusion, Proof>;

std::string encode_step_message(const StepMessage& message);
/// Nothing unless the line is a whole message, with results only of known checks.
std::optional<StepMessage> decode_step_message(std::string_view line);

/// A node with 16 GPUs sends about 200 KiB.
inline constexpr std::size_t longest_message = std::size_t{1} << 20U;
/// The most that is read from a stranger.
inline constexpr std::size_t longest_greeting = 1024;

/// Messages to and from another task. It closes for good on an error, or on anything that is not a message.
class Connection {
public:
    explicit Connection(Descriptor socket = Descriptor());

    explicit operator bool() const { return static_cast<bool>(socket_); }
    [[nodiscard]] int descriptor() const { return socket_.get(); }
    void close();

    void send(const StepMessage& message);
    /// The next message, if all of it has arrived. It does not wait.
    std::optional<StepMessage> take(std::size_t longest = longest_message);
    /// Waits for the next message, and closes if none comes in time.
    std::optional<StepMessage> receive(Seconds limit, std::size_t longest = longest_message);

private:
    Descriptor socket_;
    std::string unread_;
};

/// Null if there is no message, or it is of another kind.
template <typename Kind>
const Kind* message_as(const std::optional<StepMessage>& message) {
    return message ? std::get_if<Kind>(&*message) : nullptr;
}

}  // namespace gpuenv::health
