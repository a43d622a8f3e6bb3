#include "health/plan.hpp"

#include <unistd.h>

#include "config/catalog.hpp"
#include "config/layers.hpp"

namespace gpuenv::health {
namespace {

/// The earlier check that kept the probe from going on with this GPU, or with the node.
std::optional<std::string> blocking_check(const Report& report, const std::string& gpu) {
    for (const Result& result : report.results) {
        const bool concerns = result.gpu.empty() || gpu.empty() || result.gpu == gpu;
        const bool is_foundation = result.check == "driver" || result.check == "present" || result.check == "context";
        if (concerns && (result.status == Status::failed || (is_foundation && result.status != Status::passed))) {
            return fmt::format("the {} check did not pass", result.check);
        }
    }
    return std::nullopt;
}

}  // namespace

void Plan::skip(const std::string& check, const std::string& reason) {
    if (std::erase(request.checks, check) > 0) skip_reasons[check] = reason;
}

void Plan::keep_passive(const std::string& reason) {
    for (const Check& check : all_checks) {
        if (check.level != Level::passive) skip(std::string(check.id), reason);
    }
}

GateSettings settings_for(const Config& config, const std::string& partition, const GateSettings& overrides) {
    GateSettings settings = config.gate;
    if (const PartitionRule* rule = rule_for(config, partition)) merge_into(settings, rule->gate);
    merge_into(settings, overrides);
    return settings;
}

Plan plan_from(const GateSettings& settings, Environment environment) {
    Plan plan;
    plan.level = settings.level.value_or(Level::quick);
    plan.state_dir = settings.state_dir.value_or(default_state_dir);
    plan.request.library_path = settings.library_path.value_or(Strings());
    plan.request.stress_seconds = settings.deep_time.value_or(Seconds(30)).count();
    plan.request.caller = getpid();
    for (const Check& check : all_checks) {
        if (check.level <= plan.level && check.id != "nccl-nodes") plan.request.checks.emplace_back(check.id);
    }
    plan.turned_off = settings.skip.value_or(Strings());
    for (const std::string& check : plan.turned_off) plan.skip(check, turned_off_reason);
    // Where peer access is known to be broken, a copy would only show that again.
    if (text_of(environment, "NCCL_P2P_DISABLE") == "1") plan.skip("peer", "NCCL_P2P_DISABLE is set");
    plan.setup = {std::move(environment), settings.timeout.value_or(Seconds(30))};
    return plan;
}

void add_skipped_checks(const Plan& plan, const std::optional<std::string>& interruption, Report& report) {
    const Report ran = report;
    const auto skip_if_missing = [&](const std::string& check, const std::string& gpu) {
        if (ran.find(check, gpu) != nullptr) return;
        const std::string unplanned =
            blocking_check(ran, gpu).value_or(interruption.value_or("there is no GPU to run it on"));
        report.put(
            {check, gpu, Status::skipped, plan.skip_reasons.contains(check) ? plan.skip_reasons.at(check) : unplanned});
    };
    for (const Check& check : all_checks) {
        const std::string id(check.id);
        if (!plan.request.wants(id) && !plan.skip_reasons.contains(id)) continue;
        if (check.per_gpu) {
            for (const Gpu& gpu : ran.gpus) skip_if_missing(id, gpu.label);
        } else {
            skip_if_missing(id, "");
        }
    }
}

}  // namespace gpuenv::health
