#include "explain/placement.hpp"

#include <climits>

#include "base/text.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::size_t speakers_limit = 32768;

}  // namespace

/// "srun: error: gpu7: tasks 4-5,7: Exited with exit code 1"
void Placement::note_sruns_report(std::string_view line) {
    if (tasks_noted_ >= speakers_limit || !mentions(line, "srun: error: ")) return;
    ++tasks_noted_;
    const Strings parts = words(line.substr(line.find("srun: error: ")), ":");
    if (parts.size() < 5 || !parts[3].starts_with("task") || mentions(parts[2], "[")) return;
    for (const std::string& range : split(parts[4], ',')) {
        const int first = parse_number(range.substr(0, range.find('-'))).value_or(-1);
        const int last = parse_number(range.substr(range.find('-') + 1)).value_or(-1);
        for (int more = 0; first >= 0 && more <= last - first && tasks_noted_ < speakers_limit; ++more, ++tasks_noted_)
            node_of_task_[first + more] = parts[2].substr(0, HOST_NAME_MAX);
    }
}

void Placement::note_host(std::string_view name) {
    last_host_ = name.substr(0, HOST_NAME_MAX);
}

void Placement::note_rank(std::string_view text) {
    if (const auto rank = parse_number(number_after(text, "")); rank && node_of_rank_.size() < speakers_limit)
        node_of_rank_[*rank] = last_host_;
}

std::string Placement::node_of(const Speaker& speaker) const {
    const auto& [task, rank, named] = speaker;
    std::string node = named;
    if (node.empty() && rank && node_of_rank_.contains(*rank)) node = node_of_rank_.at(*rank);
    if (node.empty() && task && node_of_task_.contains(*task)) node = node_of_task_.at(*task);
    return node;
}

}  // namespace gpuenv::explain
