#include "checks/passive.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace gpuenv::probe {
namespace {

struct PortCounter {
    const char* file;
    const char* measure;  ///< The one that it adds to.
    double stops_at = 0;  ///< InfiniBand's own counters have 4 to 16 bits, and do not wrap around.
};

/// The counters of faults in the cable or the card. Those that a job or congestion can raise, such as
/// rnr_nak_retry_err and port_xmit_discards, are left out.
constexpr std::array<PortCounter, 7> port_counters{{
    {"counters/symbol_error", "link_errors", 0xFFFF},
    {"counters/port_rcv_errors", "link_errors", 0xFFFF},
    {"counters/local_link_integrity_errors", "link_errors", 0xF},
    {"hw_counters/rx_icrc_encapsulated", "link_errors"},  // RoCE
    {"hw_counters/rx_drops", "dropped_packets"},          // EFA, which has no others.
    {"counters/link_downed", "link_drops", 0xFF},
    {"counters/link_error_recovery", "link_drops", 0xFF},
}};

/// The number that a file starts with, as in "400 Gb/sec (4X NDR)". A counter that a card lacks says "N/A (no PMA)".
std::optional<double> leading_number(const Path& file) {
    const std::string text = read_if_possible(file);
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    return end == text.c_str() ? std::optional<double>() : number;
}

}  // namespace

std::vector<Port> list_ports() {
    std::vector<Port> ports;
    for (const Path& card : matching_entries("/sys/class/infiniband", "*")) {
        // Virtual functions come and go. In a virtual machine, where they are the real cards, they lack this link.
        if (is_link(card / "device/physfn")) continue;
        for (const Path& directory : matching_entries(card / "ports", "*"))
            ports.push_back({card.filename() / directory.filename(), directory});
    }
    return ports;
}

CheckOutcome check_port_state(const Port& port) {
    const Strings state = words(read_if_possible(port.directory / "state"));  // "4: ACTIVE"
    if (state.size() != 2) throw cannot_run("its state cannot be read");
    if (state[1] != "ACTIVE") return {Status::skipped, "its state is " + state[1], {{"gbit_per_s", 0}}};
    const auto rate = leading_number(port.directory / "rate");
    if (!rate) return {Status::passed, "active"};
    return {Status::passed, fmt::format("active at {:g} Gb/s", *rate), {{"gbit_per_s", *rate}}};
}

CheckOutcome check_port_errors(const Port& port) {
    CheckOutcome outcome{Status::passed, "its error counters are not rising fast"};
    Strings stopped;
    for (const auto& [file, measure, stops_at] : port_counters) {
        const auto count = leading_number(port.directory / file);
        if (count) outcome.measures[measure] += *count;
        if (stops_at > 0 && count == stops_at) stopped.push_back(Path(file).filename());
    }
    if (!stopped.empty()) {
        // A port that is down carries no job's data, and may have no cable.
        outcome.status = check_port_state(port).status == Status::passed ? Status::warned : Status::skipped;
        outcome.message = fmt::format(
            "{} stopped at the maximum, so new errors are not counted; clear the port's counters with `perfquery -R`",
            join(stopped, " and "));
    }
    return outcome.measures.empty() ? CheckOutcome{Status::skipped, "this card has no error counters"} : outcome;
}

}  // namespace gpuenv::probe
