#include "health/across_nodes/messages.hpp"

#include <unistd.h>

#include <cerrno>

#include "health/across_nodes/sockets.hpp"
#include "health/protocol_json.hpp"

namespace gpuenv::health {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TaskId, node, task)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Network, name, provider, clique)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hello, step, task, nonce)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Challenge, nonce)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Proof, signature)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TaskFacts, report.level, report.gpus, report.results, fast_ports, has_no_gres)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RoundBegins, round)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MadeId, id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attempt, result, network, met_hidden_gpu)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Conclusion, verdict, results)

namespace {

/// The alternative of StepMessage that has the number `kind`.
template <std::size_t Kind = 0>
std::optional<StepMessage> read_body(std::size_t kind, const nlohmann::json& body) {
    if constexpr (Kind == std::variant_size_v<StepMessage>) {
        return std::nullopt;
    } else {
        if (kind != Kind) return read_body<Kind + 1>(kind, body);
        return body.get<std::variant_alternative_t<Kind, StepMessage>>();
    }
}

bool makes_sense(const StepMessage& message) {
    const auto is_unknown = [](const Result& result) { return find_check(result.check) == nullptr; };
    if (const auto* facts = std::get_if<TaskFacts>(&message)) return !has_any(facts->report.results, is_unknown);
    if (const auto* conclusion = std::get_if<Conclusion>(&message)) {
        return !has_any(conclusion->results, is_unknown) &&
               contains(std::array{Exit::fine, Exit::problem, Exit::unchecked}, conclusion->verdict);
    }
    return true;
}

}  // namespace

std::string encode_step_message(const StepMessage& message) {
    const auto body = std::visit([](const auto& content) { return nlohmann::json(content); }, message);
    return json_text(nlohmann::json{{"kind", message.index()}, {"body", body}}) + "\n";
}

std::optional<StepMessage> decode_step_message(std::string_view line) {
    try {
        const auto json = nlohmann::json::parse(line);
        auto message = read_body(json.at("kind").get<std::size_t>(), json.at("body"));
        return message && makes_sense(*message) ? message : std::nullopt;
    } catch (const nlohmann::json::exception&) {
        return std::nullopt;
    }
}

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
