#include "gate/report_sender.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.hpp"
#include "health/state_directory.hpp"

namespace gpuenv::gate {
namespace {

constexpr UnixTime report_refresh = 15 * one_minute;
constexpr unsigned seconds_to_send = 30;

}  // namespace

ReportSender::ReportSender(const health::StateDirectory& state, std::function<health::Logbook()> latest,
                           const Path& report_dir, std::string node, std::string config_fingerprint)
    : state_(state),
      latest_(std::move(latest)),
      report_file_(report_dir / (node + ".json")),
      copy_of_sent_(state.path / "sent-report.json"),
      node_(std::move(node)),
      config_fingerprint_(std::move(config_fingerprint)) {}

bool ReportSender::is_due() const try {
    const health::Logbook logbook = latest_();
    const NodeReport sent = decode_node_report(read_if_possible(copy_of_sent_));
    return std::abs(logbook.checked - sent.time) >= report_refresh ||
           is_news(report_from(logbook, node_, config_fingerprint_), sent);
} catch (const Error&) {
    return true;
}

void ReportSender::send_in_background() const {
    const pid_t child = fork();
    if (child < 0) fail("cannot start to write {}: {}", printable(report_file_.native()), errno_text());
    if (child > 0) {
        TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
        return;
    }
    // Slurm waits for the prolog's pipes, and then kills its process group.
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
    if (setsid() < 0 || fork() != 0) _exit(0);
    alarm(seconds_to_send);
    try {
        send();
    } catch (const std::exception& error) {
        log_line(LOG_WARNING, fmt::format("`gpuenv fleet` will miss this node's report: {}", error.what()));
    }
    _exit(0);
}

void ReportSender::send() const {
    // So at most one process is ever stuck in that file system.
    const auto lock = state_.lock("report.lock", Seconds(3));
    if (!lock) fail("the file system of {} has not answered the last attempt", printable(report_file_.native()));
    const health::Logbook logbook = latest_();
    if (logbook.checked == 0) fail("{} has no logbook", printable(state_.path.native()));
    const std::string text = encode(report_from(logbook, node_, config_fingerprint_));
    // No chown and no file that only root could open, because root may be squashed there.
    umask(022);
    mkdir(report_file_.parent_path().c_str(), 0755);
    replace_file(report_file_, text);
    if (!state_.answers) return;
    unlink(copy_of_sent_.c_str());  // On a full disk, the old one would pass for what was sent.
    try {
        replace_file(copy_of_sent_, text);
    } catch (const Error&) {
        return;  // Then the next report is due in any case.
    }
}

}  // namespace gpuenv::gate
