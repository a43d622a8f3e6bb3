#pragma once

#include "gate/node_report.hpp"
#include "health/state_directory.hpp"

namespace gpuenv::gate {

/// Writes this node's report to `gate.report_dir`, which is on a shared file system that may be slow or hung.
class ReportSender {
public:
    ReportSender(const health::StateDirectory& state, std::function<health::Logbook()> latest, const Path& report_dir,
                 std::string node, std::string config_fingerprint);

    /// Whether the report there is outdated. This reads only the state directory.
    [[nodiscard]] bool is_due() const;
    /// Returns at once. A process that nobody waits for does the writing, and tells syslog if it cannot.
    void send_in_background() const;

private:
    void send() const;

    const health::StateDirectory& state_;
    std::function<health::Logbook()> latest_;
    Path report_file_;
    Path copy_of_sent_;
    std::string node_;
    std::string config_fingerprint_;
};

}  // namespace gpuenv::gate
