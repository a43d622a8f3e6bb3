#include "health/trials.hpp"

namespace gpuenv::health {

Strings checks_broken_down(const History& history, const std::string& boot) {
    Strings checks;
    for (const auto& [check, in_boot] : history_of(history, "node").broken_down) {
        if (in_boot == boot && find_check(check) != nullptr) checks.push_back(check);
    }
    return checks;
}

// For the whole node, since a fault of the check would otherwise cost each GPU's next job a timeout.
void remember_breakdowns(const Report& report, const std::string& boot, History& history) {
    for (const Result& result : report.results) {
        if (result.cause == Reason::broke_down) history["node"].broken_down[result.check] = boot;
    }
}

std::map<std::string, ExcusedXids> excuse_xids(const Report& report, bool has_hung, const KernelLog& log,
                                               std::int64_t before) {
    // The driver may need this long to give up on a kernel that was killed. The log's clock can run ahead of ours.
    constexpr double aftermath = 60;
    double now = Moment::now().since_boot;
    for (const Xid& xid : log.xids) now = std::max(now, xid.since_boot);

    std::map<std::string, ExcusedXids> excused;
    for (const Result& result : report.results) {
        for (const Gpu& gpu : report.gpus) {
            const bool is_suspect = result.cause == Reason::broke_down && (has_hung || gpu.label == result.subject.gpu);
            if (is_suspect && !gpu.bus.empty()) excused[gpu.bus] = {log.boot, before, now + aftermath};
        }
    }
    return excused;
}

}  // namespace gpuenv::health
