#pragma once

#include <map>

#include "explain/line_facts.hpp"

namespace gpuenv::explain {

/// Which node each task and rank ran on, as far as the launchers' reports tell.
class Placement {
public:
    void note_sruns_report(std::string_view line);
    // torchrun's summary names a host, and then its rank.
    void note_host(std::string_view name);
    void note_rank(std::string_view text);

    /// Empty if it is not known.
    [[nodiscard]] std::string node_of(const Speaker& speaker) const;

private:
    std::size_t tasks_noted_ = 0;
    std::map<int, std::string> node_of_task_;
    std::map<int, std::string> node_of_rank_;
    std::string last_host_;
};

}  // namespace gpuenv::explain
