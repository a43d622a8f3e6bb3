#include "health/nccl_record.hpp"

namespace gpuenv::health {
namespace {

/// The UUIDs of the GPUs that NCCL ran on.
std::set<std::string> nccl_members(const Report& report) {
    std::set<std::string> members;
    for (const Gpu& gpu : report.gpus) {
        const Result* context = report.find("context", gpu.label);
        if (context != nullptr && context->status == Status::passed) members.insert(gpu.uuid);
    }
    return members;
}

}  // namespace

bool nccl_has_passed_before(const Result& result, const Report& report, const History& history) {
    const std::set<std::string> members = nccl_members(report);
    return !members.empty() && std::all_of(members.begin(), members.end(), [&](const std::string& uuid) {
        const GpuHistory& record = record_in(history, uuid);
        const auto& partners = record.nccl_partners;
        return record.nccl_software == result.software &&
               std::includes(partners.begin(), partners.end(), members.begin(), members.end());
    });
}

void remember_nccl(const Report& report, History& history) {
    const Result* result = report.find("nccl", "");
    if (result == nullptr || result->status != Status::passed) return;
    const std::set<std::string> members = nccl_members(report);
    for (const std::string& uuid : members) {
        GpuHistory& record = history[uuid];
        if (std::exchange(record.nccl_software, result->software) != result->software) record.nccl_partners.clear();
        record.nccl_partners.insert(members.begin(), members.end());
    }
}

}  // namespace gpuenv::health
