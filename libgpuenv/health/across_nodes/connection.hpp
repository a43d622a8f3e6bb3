#pragma once

#include "base/files.hpp"
#include "health/across_nodes/messages.hpp"

namespace gpuenv::health {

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
