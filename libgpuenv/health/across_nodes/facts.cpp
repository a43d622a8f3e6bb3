#include "health/across_nodes/facts.hpp"

#include <fmt/format.h>

#include <array>

namespace gpuenv::health {
namespace {

/// The rest of the first line that has `marker`. The plugin has changed its capitals between releases.
std::string_view rest_of_line(std::string_view log, std::string_view marker) {
    const std::size_t found = lowercase(log).find(lowercase(marker));
    if (found == std::string::npos) return {};
    const std::string_view rest = log.substr(found + marker.size());
    return rest.substr(0, rest.find('\n'));
}

}  // namespace

bool Network::is_tcp() const {
    // A provider can have layers, as in "tcp;ofi_rxm".
    const std::string base = provider.substr(0, provider.find(';'));
    return name == "Socket" || contains(std::array{"tcp", "sockets", "net"}, base);
}

std::string Network::title() const {
    return provider.empty() ? name : fmt::format("{} (provider {})", name, provider);
}

void log_network_choice(Environment& environment) {
    environment["NCCL_DEBUG"] = "INFO";
    environment["NCCL_DEBUG_SUBSYS"] = "INIT,ENV,NET";
    environment["NCCL_DEBUG_FILE"] = "";  // If it were unset, nccl.conf could set it.
}

Network read_network(std::string_view log) {
    constexpr std::size_t longest_name = 60;
    // "NET/IB : Using ..." and its like only say which networks have started.
    Network network{excerpt(rest_of_line(log, "NCCL INFO Using network "), longest_name)};
    const Strings provider = words(rest_of_line(log, "NET/OFI Selected provider is "), ",");
    // The plugin can start and still not be chosen.
    if (!provider.empty() && !contains(std::array{"", "Socket", "IB"}, network.name))
        network.provider = excerpt(provider.front(), longest_name);
    // "UUID cliqueId ID state 3 ...". A UUID of zero means that the fabric ends at the node, and state 3 that it is up.
    const Strings fabric = words(rest_of_line(log, " fabric UUID "));
    if (fabric.size() > 4 && fabric[0] != "0.0" && fabric[4] == "3")
        network.clique = excerpt(fabric[0] + " " + fabric[2], longest_name);
    return network;
}

bool tells_of_hidden_gpu(std::string_view error) {
    return mentions(error, "invalid device ordinal");
}

Strings wanted_log_lines(std::string_view log, const Environment& user) {
    const std::string level = lowercase(text_of(user, "NCCL_DEBUG"));
    Strings lines = split(log, '\n');
    std::erase_if(lines, [&](const std::string& line) {
        if (level == "info" || level == "trace") return line.empty();
        return level != "warn" || !mentions(line, "NCCL WARN");
    });
    return lines;
}

std::vector<Gpu> TaskFacts::working_gpus() const {
    if (!report.has_status("nccl", "", Status::passed)) return {};
    std::vector<Gpu> gpus = report.gpus;
    std::erase_if(gpus, [&](const Gpu& gpu) {
        return !report.has_status("context", gpu.label, Status::passed) ||
               has_any(report.results, [&](const Result& result) {
                   return result.subject.gpu == gpu.label && result.status == Status::failed;
               });
    });
    return gpus;
}

const TaskFacts* NodeFacts::task_without_nccl() const {
    const auto* found = find_first(tasks, [](const auto& task) { return task.second.working_gpus().empty(); });
    return found == nullptr ? nullptr : &found->second;
}

bool Trial::is_correct() const {
    return !has_any(attempts, [](const auto& attempt) { return attempt.second.result.status != Status::passed; });
}

double Trial::speed() const {
    std::vector<double> speeds;
    for (const auto& [task, attempt] : attempts) speeds.push_back(attempt.result.measure("gb_per_s"));
    return speeds.empty() ? 0 : std::ranges::min(speeds);
}

bool Trial::is_within_clique() const {
    return !attempts.empty() && std::ranges::all_of(attempts, [&](const auto& attempt) {
        const std::string& clique = attempt.second.network.clique;
        return !clique.empty() && clique == attempts.begin()->second.network.clique;
    });
}

bool Trial::has_hidden_gpus() const {
    // With one task on the node, the same error has another cause, such as a broken IMEX.
    return has_any(attempts, [&](const auto& attempt) {
        return attempt.second.met_hidden_gpu && has_any(attempts, [&](const auto& other) {
                   return other.first.node == attempt.first.node && other.first != attempt.first;
               });
    });
}

std::vector<int> StepFacts::nodes_taking_part() const {
    std::vector<int> places;
    for (int node = 0; node < std::ssize(nodes); ++node) {
        if (nodes[node].can_take_part()) places.push_back(node);
    }
    return places;
}

Network StepFacts::network_of(int node) const {
    for (const Trial& trial : trials) {
        const auto attempt = trial.attempts.find({node, 0});
        if (attempt != trial.attempts.end() && !attempt->second.network.name.empty()) return attempt->second.network;
    }
    return {};
}

}  // namespace gpuenv::health
