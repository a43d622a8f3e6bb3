#include "health/across_nodes/connection.hpp"

#include <unistd.h>

#include <cerrno>

#include "health/across_nodes/sockets.hpp"

namespace gpuenv::health {

Connection::Connection(Descriptor socket) : socket_(std::move(socket)) {
    if (socket_) limit_sending(socket_, Seconds(10));
}

void Connection::close() {
    socket_.close();
    unread_.clear();
}

void Connection::send(const StepMessage& message) {
    const std::string line = encode_step_message(message);
    for (std::string_view rest = line; socket_ && !rest.empty();) {
        const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
        sent > 0 ? rest.remove_prefix(static_cast<std::size_t>(sent)) : close();
    }
}

std::optional<StepMessage> Connection::take(std::size_t longest) {
    std::array<char, 4096> block{};
    std::size_t end = unread_.find('\n');
    while (socket_ && end == std::string::npos && unread_.size() < longest) {
        const std::size_t before = unread_.size();
        const ssize_t count = recv(socket_.get(), block.data(), std::min(block.size(), longest - before), MSG_DONTWAIT);
        if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
        if (count <= 0) break;
        end = unread_.append(block.data(), static_cast<std::size_t>(count)).find('\n', before);
    }
    auto message = end == std::string::npos ? std::nullopt : decode_step_message(unread_.substr(0, end));
    if (message) unread_.erase(0, end + 1);
    if (!message) close();
    return message;
}

std::optional<StepMessage> Connection::receive(Seconds limit, std::size_t longest) {
    for (Countdown countdown(limit); socket_;) {
        if (auto message = take(longest)) return message;
        const auto turn = countdown.next_turn();
        if (turn.count() == 0) close();
        if (socket_) wait_for_input({socket_.get()}, turn);
    }
    return std::nullopt;
}

}  // namespace gpuenv::health
