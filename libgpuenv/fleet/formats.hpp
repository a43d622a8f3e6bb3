#pragma once

#include "base/json.hpp"
#include "fleet/fleet.hpp"

namespace gpuenv::fleet {

Json to_json(const Fleet& fleet);

/// One row for each problem, and then one for each other node. If those are many, they come in `rest` as host lists,
/// before the files that were ignored.
struct FleetTable {
    std::vector<Strings> rows;
    Strings rest;
};

FleetTable to_table(const Fleet& fleet);

/// "200 GPU nodes: 1 drained, 2 warned, 197 passed with no problem"
std::string summary(const Fleet& fleet);

/// "5 min ago", or a dash
std::string checked_text(const Node& node, const Fleet& fleet);

/// One HTML page, which has no script and loads nothing.
std::string to_page(const Fleet& fleet);

}  // namespace gpuenv::fleet
