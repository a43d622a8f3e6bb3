#include "health/across_nodes/nccl_log.hpp"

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
    return network;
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

}  // namespace gpuenv::health
