#include "gate/gate.hpp"

#include <ctime>

#include "base/system_log.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "gate/allocation.hpp"
#include "gate/drain.hpp"
#include "gate/idle_check_lock.hpp"
#include "health/check_run.hpp"
#include "slurm/gres.hpp"

namespace gpuenv::gate {

using namespace health;

namespace {

constexpr double default_max_drained = 0.25;
constexpr Seconds fabric_start_time{600};
// Slurm kills a health check after 60 s, and a hang in NCCL takes two timeouts.
constexpr Seconds longest_health_check_timeout{20};

Seconds time_since_boot() {
    timespec now{};
    return clock_gettime(CLOCK_BOOTTIME, &now) == 0 ? Seconds(now.tv_sec) : Seconds(0);
}

bool concerns_fabric(const Result& failure) {
    return failure.check == "fabric" || failure.fault == Fault::fabric_not_ready;
}

/// The probe inherits nothing. Its NCCL stays on this node, and gets the settings that the partition's jobs get.
Environment probe_environment(const PartitionRule* rule) {
    Environment environment;
    for (const EnvRule& variable : rule == nullptr ? std::vector<EnvRule>() : rule->env) {
        const bool sets = variable.action == EnvRule::Action::set || variable.action == EnvRule::Action::set_default;
        if (sets && variable.name.starts_with("NCCL_") && variable.name.ends_with("_DISABLE")) {
            environment[variable.name] = variable.values.front();
        }
    }
    return patched(environment, {{"NCCL_SOCKET_IFNAME", "lo"},
                                 {"NCCL_IB_DISABLE", "1"},
                                 {"NCCL_NET_PLUGIN", "none"},
                                 {"NCCL_RAS_ENABLE", "0"},
                                 {"CUDA_MODULE_LOADING", "LAZY"},
                                 // Any user can start an MPS daemon at the usual place, which root must not talk to.
                                 {"CUDA_MPS_PIPE_DIRECTORY", "/nonexistent"}});
}

class Gate {
public:
    Gate(const CheckRequest& request, GateOutcome& outcome)
        : request_(request),
          outcome_(outcome),
          slurm_(request.environment),
          node_(variable("SLURMD_NODENAME")),
          job_(variable("SLURM_JOB_ID")) {}

    /// `gpus` is the job's, or empty for the whole node.
    void run(const std::vector<Gpu>& gpus) {
        const Config config = load_config(request_.config);
        const Strings about_node = gpus.empty() ? ask_about_node() : Strings();
        const std::string partition = about_node.empty() ? variable("SLURM_JOB_PARTITION") : about_node[0];
        if (!about_node.empty() && count_gpus(about_node[1]) == 0) return;

        const NodeGres gres = read_node_gres(slurm_.conf_lines(), read_slurm_settings(slurm_.gres_conf()), node_);
        if (gres.is_other_vendor) return;
        if (gres.lists_slices && has_any(gpus, [](const Gpu& gpu) { return gpu.uuid.empty(); })) {
            fail("Slurm does not say which MIG slices this job has; set AutoDetect=nvml in gres.conf");
        }

        const GateSettings settings = settings_for(config, partition, request_.overrides);
        Plan plan = plan_from(settings, probe_environment(rule_for(config, partition)));
        plan.request.numbering = gres.numbering;
        plan.request.private_network = true;
        plan.consumes_xids = true;
        plan.prometheus_file = settings.prometheus_file.value_or("");
        plan.setup.show_progress = request_.show_progress;
        outcome_.report = gpus.empty() ? check_whole_node(plan, about_node) : check_job_gpus(plan, gpus);
        log_report();
        const auto failures = outcome_.report.with_status(Status::failed);
        if (failures.empty()) return;
        const std::string fault = outcome_.report.describe(failures.front());
        // slurmd runs a health check as it starts, which may be before the fabric manager is ready.
        if (job_.empty() && concerns_fabric(failures.front()) && time_since_boot() < fabric_start_time) {
            return outcome_.notices.push_back("the node is not drained, because it has just booted: " + fault);
        }
        act_on(fault, settings);
    }

private:
    [[nodiscard]] std::string variable(const char* name) const { return text_of(request_.environment, name); }

    /// Its first partition, its GRES and its state. Empty if Slurm does not say.
    [[nodiscard]] Strings ask_about_node() const {
        if (node_.empty()) return {};
        const auto rows = slurm_.nodes({"%R", "%G", "%T"}, node_);
        return rows.empty() ? Strings() : rows.front();
    }

    Report check_job_gpus(Plan& plan, const std::vector<Gpu>& gpus) {
        plan.request.scope = ProbeRequest::Scope::listed;
        plan.request.gpus = gpus;
        plan.request.gpus_expected = true;
        if (plan.level > Level::passive && may_share_gpus(slurm_, job_))
            plan.keep_passive("other jobs may share the GPU");
        interrupt_idle_check(plan.state_dir, node_, plan.setup.timeout);
        return run_planned_checks(plan, outcome_.notices);
    }

    Report check_whole_node(Plan& plan, const Strings& about_node) {
        plan.request.scope = ProbeRequest::Scope::node;
        plan.request.gpus_expected = !about_node.empty();
        plan.request.at_least = about_node.empty() ? 0 : count_gpus(about_node[1]);
        if (!node_.empty()) plan.setup.timeout = std::min(plan.setup.timeout, longest_health_check_timeout);
        // Asked again with the lock held: a job that starts from now on waits for the lock.
        const IdleCheckLock lock(plan.state_dir, node_);
        const Strings now = ask_about_node();
        const bool idle =
            node_.empty() || (!now.empty() && (now[2].starts_with("idle") || now[2].starts_with("drained")));
        if (!lock || !idle) {
            plan.keep_passive("the node is not idle");
            plan.skip("processes", "the node is not idle");
        } else {
            plan.setup.should_stop = [&] { return lock.job_is_waiting(); };
        }
        return run_planned_checks(plan, outcome_.notices);
    }

    void log(int priority, std::string_view message) const {
        log_line(priority, job_.empty() ? std::string(message) : fmt::format("job {}: {}", job_, message));
    }

    void log_report() const {
        const Report& report = outcome_.report;
        for (const Result& result : report.results) {
            if (result.status < Status::warned) continue;
            log(result.status == Status::failed ? LOG_ERR : LOG_WARNING,
                fmt::format("{}: {}; next: {}", status_name(result.status), report.describe(result),
                            next_step(result)));
        }
        log(LOG_INFO, report.summary());
    }

    void act_on(const std::string& fault, const GateSettings& settings) {
        if (settings.mode == GateMode::observe)
            return outcome_.notices.push_back("the node is not drained, because gate.mode is observe: " + fault);
        outcome_.drain = true;
        if (node_.empty()) return;
        outcome_.drain = drain_within_limit(slurm_, node_, fault, settings.max_drained.value_or(default_max_drained));
        outcome_.notices.push_back((outcome_.drain ? "the node is drained: "
                                                   : "the node is not drained, because gate.max_drained is reached: ") +
                                   fault);
        if (job_.empty()) return;
        const char* consequence = outcome_.drain ? "The node is drained. This job did not cause the fault"
                                                 : "The job still runs on this node, so check its results";
        tell_job(slurm_, job_, variable("SLURM_JOB_COMMENT"), fmt::format("{}: {}. {}.", node_, fault, consequence));
    }

    const CheckRequest& request_;
    GateOutcome& outcome_;
    SlurmSite slurm_;
    std::string node_;
    std::string job_;
};

}  // namespace

GateOutcome run_gate(const CheckRequest& request) {
    GateOutcome outcome;
    try {
        const std::vector<Gpu> gpus = allocated_gpus(request.environment);
        if (!gpus.empty() || text_of(request.environment, "SLURM_JOB_ID").empty()) Gate(request, outcome).run(gpus);
    } catch (const std::exception& error) {
        outcome.notices.push_back(fmt::format("the gate could not check the GPUs: {}", error.what()));
    }
    for (const std::string& notice : outcome.notices) log_line(LOG_WARNING, notice);
    return outcome;
}

}  // namespace gpuenv::gate
