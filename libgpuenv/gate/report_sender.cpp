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

ReportSender::ReportSender(Path state_dir, const Path& report_dir, std::string node, std::string config_fingerprint)
    : state_dir_(std::move(state_dir)),
      report_file_(report_dir / (node + ".json")),
      copy_of_sent_(state_dir_ / "sent-report.json"),
      node_(std::move(node)),
      config_fingerprint_(std::move(config_fingerprint)) {}

bool ReportSender::is_due() const try {
    const health::Logbook logbook = health::load_logbook(state_dir_);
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
    const Descriptor lock = health::take_lock(state_dir_, "report.lock", Seconds(3));
    if (!lock) fail("the file system of {} has not answered the last attempt", printable(report_file_.native()));
    // Read with the lock held, so that an older report never replaces a newer one.
    const health::Logbook logbook = health::load_logbook(state_dir_);
    if (logbook.checked == 0) fail("{} has no logbook", printable(state_dir_.native()));
    const std::string text = encode(report_from(logbook, node_, config_fingerprint_));
    // No chown and no file that only root could open, because root may be squashed there.
    umask(022);
    mkdir(report_file_.parent_path().c_str(), 0755);
    replace_file(report_file_, text);
    replace_file(copy_of_sent_, text);
}

}  // namespace gpuenv::gate
