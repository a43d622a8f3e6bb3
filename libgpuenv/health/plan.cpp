#include "health/plan.hpp"

#include <unistd.h>

#include "config/catalog.hpp"
#include "config/layers.hpp"

namespace gpuenv::health {
namespace {

/// The earlier check that kept the probe from going on with this GPU, or with the node.
const Result* blocking_result(const Report& report, const Check& check, const std::string& gpu) {
    return find_first(report.results, [&](const Result& result) {
        const bool concerns = result.subject.gpu.empty() || gpu.empty() || result.subject.gpu == gpu;
        const bool is_foundation = result.check == "driver" || result.check == "present" || result.check == "context" ||
                                   (check.subject == SubjectKind::node && result.check == check.policy.extends);
        return concerns && (result.status == Status::failed || (is_foundation && result.status != Status::passed));
    });
}

/// One of NCCL's settings, which it takes from the environment or else from the first such line of its file.
std::string nccl_setting(const Environment& environment, const std::string& name) {
    std::string value;
    for (const std::string& line : split(read_if_possible("/etc/nccl.conf"), '\n')) {
        if (value.empty() && line.starts_with(name + "=")) value = trimmed(line.substr(name.size() + 1));
    }
    return lowercase(lookup(environment, name).value_or(value));
}

/// Where a site has worked round broken peer access, a copy would only show again that it is broken.
void avoid_unused_peer_paths(const Environment& environment, Plan& plan) {
    const std::string level = nccl_setting(environment, "NCCL_P2P_LEVEL");
    if (nccl_setting(environment, "NCCL_P2P_DISABLE") == "1") plan.skip("peer", "NCCL_P2P_DISABLE is set");
    if (level == "loc" || level == "0") plan.skip("peer", "NCCL_P2P_LEVEL is LOC");
    // The numbers are an older spelling, in which 4 and above mean SYS.
    plan.request.peers_need_nvlink = !level.empty() && level != "sys" && parse_number(level).value_or(0) < 4;
}

}  // namespace

void Plan::skip(const std::string& check, const std::string& reason) {
    if (std::erase(request.checks, check) > 0) skip_reasons[check] = reason;
    for (const Check& other : all_checks) {
        if (other.policy.extends == check)
            skip(std::string(other.id),
                 reason == turned_off_reason ? fmt::format("{} is listed in gate.skip", check) : reason);
    }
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
    plan.request.stress_seconds = settings.deep_time.value_or(default_deep_time).count();
    plan.request.caller = getpid();
    for (const Check& check : all_checks) {
        if (check.level <= plan.level && check.id != "nccl-nodes" && check.id != "state")
            plan.request.checks.emplace_back(check.id);
    }
    plan.turned_off = settings.skip.value_or(Strings());
    for (const std::string& check : plan.turned_off) plan.skip(check, turned_off_reason);
    avoid_unused_peer_paths(environment, plan);
    plan.setup = {std::move(environment), settings.timeout.value_or(default_check_timeout)};
    return plan;
}

void add_skipped_checks(const Plan& plan, const std::optional<std::string>& interruption, Report& report) {
    const Report ran = report;
    const auto skip_if_missing = [&](const Check& check, const std::string& gpu) {
        Result result{std::string(check.id), {gpu}, Status::skipped, "there is no GPU to run it on"};
        if (ran.find(check.id, gpu) != nullptr) return;
        if (plan.skip_reasons.contains(result.check)) {
            result.message = plan.skip_reasons.at(result.check);
        } else if (const Result* blocking = blocking_result(ran, check, gpu)) {
            result.message = fmt::format("the {} check did not pass", blocking->check);
            result.cause = blocking->could_not_run() ? Reason::could_not_run : Reason::other;
        } else if (interruption) {
            result.message = *interruption;
            result.cause = Reason::could_not_run;
        }
        report.put(result);
    };
    for (const Check& check : all_checks) {
        if (!plan.request.wants(check.id) && !plan.skip_reasons.contains(std::string(check.id))) continue;
        if (check.subject == SubjectKind::gpu || check.subject == SubjectKind::pair) {
            for (const Gpu& gpu : ran.gpus) skip_if_missing(check, gpu.label);
        } else {
            skip_if_missing(check, "");
        }
    }
}

std::vector<Gpu> local_gpus(const GateSettings& settings, const Environment& environment) {
    ProbeRequest request;
    request.library_path = settings.library_path.value_or(Strings());
    std::vector<Gpu> all = run_probe(request, {environment, Seconds(15)}).report.gpus;
    const Strings visible = split(text_of(environment, "CUDA_VISIBLE_DEVICES"), ',');
    std::vector<Gpu> own = all;
    std::erase_if(own, [&](const Gpu& gpu) { return !contains(visible, gpu.label) && !contains(visible, gpu.uuid); });
    return own.empty() ? all : own;
}

}  // namespace gpuenv::health
