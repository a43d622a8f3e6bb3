#include "health/across_nodes/facts.hpp"

#include "health/across_nodes/pairs.hpp"

namespace gpuenv::health {
namespace {

/// All nodes together are slow under this share of the fastest pair. A healthy cluster loses some speed as it grows.
constexpr double slow_whole_share = 0.25;

Result node_result(Status status, std::string message) {
    return {"nccl-nodes", {}, status, std::move(message)};
}

Result no_conclusion(std::string message) {
    return unchecked_result("nccl-nodes", std::move(message));
}

void add_remark(Result& result, Status status, const std::string& remark) {
    result.message = result.status == Status::passed ? remark : result.message + "; " + remark;
    result.status = std::max(result.status, status);
}

/// The task whose result best shows what a trial did to `node`. Wrong data comes first, since the other tasks'
/// errors follow from it.
const std::pair<const TaskId, Attempt>& clearest_attempt(const Trial& trial, int node) {
    return *std::ranges::max_element(trial.attempts, {}, [&](const auto& attempt) {
        const Result& result = attempt.second.result;
        return std::tuple(result.measures.contains("wrong"), result.status >= Status::warned,
                          attempt.first.node == node);
    });
}

class Judge {
public:
    explicit Judge(const StepFacts& facts) : facts_(facts) {}

    [[nodiscard]] std::optional<Result> judge(int node) const {
        if (auto missing = judge_presence(node)) return missing;
        if (!facts_.tests_nccl) return std::nullopt;
        if (const TaskFacts* task = facts_.nodes.at(node).task_without_nccl()) return judge_without_nccl(task->report);
        if (facts_.trials.empty()) return no_conclusion("no other node can take part");
        if (has_hidden_gpus_) {
            return no_conclusion(
                "NCCL gave \"invalid device ordinal\", because Slurm hides each task's GPUs from the other tasks of "
                "its "
                "node; ask for GPUs with --gpus-per-node, or add --gres-flags=allow-task-sharing from Slurm 23.11");
        }
        Result result = pairs_.is_cleared(node) ? judge_cleared(node) : judge_suspect(node);
        if (const Value trouble = result.status == Status::failed ? own_trouble(node) : Value())
            return no_conclusion(*trouble);
        judge_network(node, result);
        for (const Trial& trial : facts_.trials) {
            if (trial.attempts.contains({node, 0})) result.seconds += trial.attempts.at({node, 0}).result.seconds;
        }
        return result;
    }

private:
    [[nodiscard]] const std::string& name_of(int node) const { return facts_.nodes.at(node).name; }

    /// If each failed trial of the node had a probe that could not run, such as one that was killed, none is evidence.
    [[nodiscard]] Value own_trouble(int node) const {
        Value trouble;
        for (const Trial& trial : facts_.trials) {
            if (!contains(trial.nodes, node) || trial.is_correct()) continue;
            const auto* stopped = find_first(trial.attempts, [](const auto& attempt) {
                const Result& result = attempt.second.result;
                // An error from NCCL itself is a warning. Between nodes, that is how a broken network shows.
                return result.cause == Reason::could_not_run && result.status != Status::warned;
            });
            if (stopped == nullptr || clearest_attempt(trial, node).second.result.measures.contains("wrong")) return {};
            trouble = fmt::format("on {}, {}", name_of(stopped->first.node), stopped->second.result.message);
        }
        return trouble;
    }

    [[nodiscard]] std::optional<Result> judge_presence(int node) const {
        // If all of several nodes are missing, the fault is more likely to be the leader's.
        const bool leader_is_cut_off = absent_ > 1 && absent_ == std::ssize(facts_.nodes) - 1;
        const std::string& leader = name_of(facts_.leader);
        const Presence presence = facts_.nodes.at(node).presence;
        if (presence == Presence::left)
            return node_result(Status::failed, "its task ended or stopped answering during the check");
        if (presence == Presence::absent && leader_is_cut_off) return no_conclusion("it did not reach " + leader);
        if (presence == Presence::absent)
            return node_result(Status::failed, "its task failed or never connected to " + leader);
        if (leader_is_cut_off)
            return node_result(Status::failed,
                               "no other node connected to it; it started too late, or a firewall blocks its port");
        return std::nullopt;
    }

    [[nodiscard]] Result judge_without_nccl(const Report& own) const {
        const Result* nccl = own.find("nccl", "");
        const std::string message = own.gpus.empty() ? "it does not take part, because it has no GPU"
                                                     : "it does not take part, because its own checks did not pass";
        if (own.verdict() == Exit::problem ||
            (nccl != nullptr && nccl->status == Status::warned && nccl->cause != Reason::could_not_run))
            return node_result(Status::failed, message);
        // A cluster without NCCL has nothing to check. A single node without it is a gap.
        const std::string reason = own.gpus.empty() ? message : "it does not take part, because nccl did not run";
        return taking_part_.empty() ? node_result(Status::skipped, reason) : no_conclusion(reason);
    }

    [[nodiscard]] std::string trouble_in(const Trial& trial, int node) const {
        if (trial.is_correct())
            return fmt::format("{:.1f} GB/s, where the fastest pair has {:.1f}", trial.speed(),
                               pairs_.best_speed(trial));
        const auto& [task, attempt] = clearest_attempt(trial, node);
        return task.node == node ? attempt.result.message
                                 : fmt::format("on {}, {}", name_of(task.node), attempt.result.message);
    }

    [[nodiscard]] Result judge_suspect(int node) const {
        const auto against = pairs_.pairs_against(node);
        if (!against.empty()) return blame(node, against);
        const auto own = pairs_.pairs_of(node);
        if (own.empty()) return no_conclusion("its partners left before it was tested");
        const Trial& last = *own.back();
        const Status status = last.is_correct() ? Status::warned : Status::failed;
        if (taking_part_.size() == 2) {
            return node_result(status, fmt::format("the all-reduce with {} failed, and gpuenv needs a third node to "
                                                   "tell which is at fault: {}",
                                                   name_of(last.partner_of(node)), trouble_in(last, node)));
        }
        return node_result(status, fmt::format("no pair with it was good, but neither was any with its partners: {}",
                                               trouble_in(last, node)));
    }

    [[nodiscard]] Result blame(int node, const std::vector<const Trial*>& against) const {
        const auto* const* incorrect = find_first(against, [](const Trial* pair) { return !pair->is_correct(); });
        const Trial& shown = incorrect != nullptr ? **incorrect : *against.back();
        const bool is_wrong = clearest_attempt(shown, node).second.result.measures.contains("wrong");
        const char* unless_slow = is_wrong ? "gives wrong data" : "fails";
        Strings partners;
        for (const Trial* pair : against) partners.push_back(name_of(pair->partner_of(node)));
        // Another job's traffic can spoil one measurement.
        Result result =
            node_result(shown.is_correct() && against.size() == 1 ? Status::warned : Status::failed,
                        fmt::format("it {} in a pair with {}, which {} with other nodes: {}",
                                    shown.is_correct() ? "is slow" : unless_slow, join(partners, " and with "),
                                    partners.size() == 1 ? "works" : "work", trouble_in(shown, node)));
        result.measures = clearest_attempt(shown, node).second.result.measures;
        if (shown.is_correct()) result.measures["gb_per_s"] = shown.speed();
        return result;
    }

    [[nodiscard]] Result judge_cleared(int node) const {
        const Trial& whole = facts_.trials.front();
        Result result = node_result(Status::passed, "correct in a pair with another node");
        if (whole.is_correct()) {
            result.message = fmt::format("{}; {:.1f} GB/s of bus bandwidth",
                                         clearest_attempt(whole, node).second.result.message, whole.speed());
            result.measures["gb_per_s"] = whole.speed();
        }
        for (const Trial* pair : pairs_.pairs_against(node)) {
            add_remark(result, pair->is_correct() ? Status::warned : Status::failed,
                       fmt::format("its pair with {} was bad, although both work with other nodes: {}",
                                   name_of(pair->partner_of(node)), trouble_in(*pair, node)));
        }
        if (!all_are_cleared_) return result;
        if (!whole.is_correct()) {
            add_remark(result, Status::failed,
                       "each node works in a pair, but all together failed: " + trouble_in(whole, node));
        } else if (whole.speed() < slow_whole_share * pairs_.best_speed(whole)) {
            add_remark(result, Status::warned,
                       fmt::format("each node is fast in a pair, but all together have only {}; check the switches",
                                   trouble_in(whole, node)));
        }
        return result;
    }

    void judge_network(int node, Result& result) const {
        const Network network = facts_.network_of(node);
        const std::string& required = facts_.required_network;
        const Strings& ports = facts_.nodes.at(node).tasks.begin()->second.fast_ports;
        const std::string uses_tcp = fmt::format("NCCL uses TCP, through the network {}", network.title());
        if (network.is_tcp() && !required.empty() && !equal_ignoring_case(required, "Socket")) {
            add_remark(result, Status::failed, fmt::format("{}, although NCCL_NET is {}", uses_tcp, quote(required)));
        } else if (network.is_tcp() && !ports.empty()) {
            add_remark(result, Status::warned,
                       fmt::format("{}, although the node has a faster network ({})", uses_tcp, ports.front()));
        } else if (!network.name.empty()) {
            result.message += "; network " + network.title();
        } else if (result.status == Status::passed) {
            result.message += "; NCCL's log does not name its network";
        }
    }

    const StepFacts& facts_;
    std::vector<int> taking_part_ = facts_.nodes_taking_part();
    bool has_hidden_gpus_ = facts_.has_hidden_gpus();
    PairResults pairs_{facts_.trials, taking_part_};
    std::ptrdiff_t absent_ = std::ranges::count(facts_.nodes, Presence::absent, &NodeFacts::presence);
    /// No node explains a bad trial of the whole.
    bool all_are_cleared_ = !facts_.trials.empty() &&
                            !has_any(facts_.trials.front().nodes, [&](int node) { return !pairs_.is_cleared(node); });
};

}  // namespace

std::map<int, Result> judge_nodes(const StepFacts& facts) {
    const Judge judge(facts);
    std::map<int, Result> results;
    for (int node = 0; node < std::ssize(facts.nodes); ++node) {
        if (auto result = judge.judge(node)) results[node] = std::move(*result);
    }
    return results;
}

}  // namespace gpuenv::health
