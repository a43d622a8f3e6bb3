#include "health/against_history.hpp"

namespace gpuenv::health {
namespace {

/// The UUIDs of the GPUs that NCCL ran on.
std::set<std::string> nccl_members(const Report& report) {
    std::set<std::string> members;
    for (const Gpu& gpu : report.gpus) {
        if (report.has_status("context", gpu.label, Status::passed)) members.insert(gpu.uuid);
    }
    return members;
}

}  // namespace

bool nccl_has_passed_before(const Result& result, const Report& report, const History& history) {
    const std::set<std::string> members = nccl_members(report);
    return !members.empty() && std::ranges::all_of(members, [&](const std::string& uuid) {
        const GpuHistory& past = history_of(history, uuid);
        return past.nccl_software == result.software.description && std::ranges::includes(past.nccl_partners, members);
    });
}

std::map<std::string, std::string> nccl_passed_alone(const History& history, const std::string& boot) {
    std::map<std::string, std::string> passed;
    for (const auto& [uuid, past] : history) {
        if (past.nccl_alone.starts_with(boot + " ")) passed[uuid] = past.nccl_alone.substr(boot.size() + 1);
    }
    return passed;
}

void remember_nccl(const Report& report, const std::string& boot, History& history) {
    const Result* result = report.find("nccl", "");
    // A GPU that failed another check may be reset or repaired without a boot.
    const bool had_trouble =
        report.verdict() == Exit::problem || (result != nullptr && result->status > Status::skipped);
    for (const Gpu& gpu : report.gpus) {
        if (had_trouble && history.contains(gpu.uuid)) history.at(gpu.uuid).nccl_alone.clear();
    }
    if (result == nullptr || result->status != Status::passed) return;
    const std::set<std::string> members = nccl_members(report);
    for (const std::string& uuid : members) {
        GpuHistory& past = history[uuid];
        const std::string& software = result->software.description;
        if (std::exchange(past.nccl_software, software) != software) past.nccl_partners.clear();
        past.nccl_partners.insert(members.begin(), members.end());
        if (members.size() == 1 && !had_trouble) past.nccl_alone = boot + " " + result->software.whole();
    }
}

}  // namespace gpuenv::health
