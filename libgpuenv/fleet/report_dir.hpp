#pragma once

#include <set>

#include "gate/node_report.hpp"

namespace gpuenv::fleet {

/// A file that is not believed.
struct BadReport {
    Path file;
    std::string problem;
};

struct Reports {
    std::map<std::string, gate::NodeReport> by_node;
    std::vector<BadReport> bad;
    Strings notices;  ///< About a directory as a whole.
};

/// Adds the reports of `nodes` that `directory` holds, unless a later one is there already. It returns even if the file
/// system hangs.
void read_report_dir(const Path& directory, const std::set<std::string>& nodes, UnixTime now, Reports& reports);

}  // namespace gpuenv::fleet
