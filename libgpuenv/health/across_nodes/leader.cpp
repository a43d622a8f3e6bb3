#include "health/across_nodes/leader.hpp"

#include <cmath>

#include "health/across_nodes/pairs.hpp"
#include "health/across_nodes/sockets.hpp"

namespace gpuenv::health {
namespace {

/// How long a task took to start the driver and NCCL by itself.
double seconds_to_start(const Report& report) {
    std::map<std::string, double> longest;
    for (const Result& result : report.results) longest[result.check] = std::max(longest[result.check], result.seconds);
    return longest["driver"] + longest["context"] + longest["nccl"];
}

/// A trial that is under way.
class RunningTrial {
public:
    RunningTrial(int round, std::vector<int> nodes, const StepFacts& facts, Followers& followers)
        : trial_{round, std::move(nodes), std::numeric_limits<int>::max()}, followers_(followers) {
        double slowest = 0;
        for (const int node : trial_.nodes) {
            const int before = ranks_;
            Strings taken;
            for (const auto& [task, own] : facts.nodes.at(node).tasks) {
                const std::vector<Gpu> gpus = own.working_gpus();
                // --gpu-bind can give a GPU to several tasks, and NCCL refuses two ranks on one GPU.
                if (has_any(gpus, [&](const Gpu& gpu) { return contains(taken, gpu.uuid); })) continue;
                for (const Gpu& gpu : gpus) taken.push_back(gpu.uuid);
                unstarted_.push_back({{node, task}, std::exchange(ranks_, ranks_ + static_cast<int>(gpus.size()))});
                trial_.attempts[{node, task}] = {{"nccl-nodes", {}, Status::skipped, "rank 0 made no id"}};
                slowest = std::max(slowest, seconds_to_start(own.report));
            }
            trial_.fewest_gpus = std::min(trial_.fewest_gpus, ranks_ - before);
        }
        // Rank 0 waits while the others start, and then NCCL starts across the nodes.
        extra_seconds_ = std::ceil(2 * slowest);
        start(unstarted_.front(), {});
        unstarted_.erase(unstarted_.begin());
    }

    /// Handles what has arrived, and adds the connections that it still waits for.
    void advance(std::vector<int>& awaited) {
        for (const TaskId task : std::set(running_)) {
            Connection& connection = followers_.at(task).connection;
            const auto message = connection.take();
            if (const auto* attempt = message_as<Attempt>(message)) {
                trial_.attempts[task] = *attempt;
                running_.erase(task);
            } else if (const auto* made = message_as<MadeId>(message); made != nullptr && !unstarted_.empty()) {
                for (const Part& part : std::exchange(unstarted_, {})) start(part, made->id);
            } else if (message || !connection) {
                give_up_on(task);
            }
        }
        for (const TaskId task : running_) awaited.push_back(followers_.at(task).connection.descriptor());
    }

    Trial finish() {
        for (const TaskId task : std::set(running_)) give_up_on(task);
        return std::move(trial_);
    }

private:
    struct Part {
        TaskId task;
        int first_rank;
    };

    void start(const Part& part, const NcclId& id) {
        followers_.at(part.task).connection.send(
            NcclGroup{.first_rank = part.first_rank, .ranks = ranks_, .id = id, .extra_seconds = extra_seconds_});
        running_.insert(part.task);
    }

    void give_up_on(TaskId task) {
        followers_.at(task).connection.close();
        trial_.attempts[task] = {{"nccl-nodes", {}, Status::failed, "its task did not answer"}};
        running_.erase(task);
    }

    Trial trial_;
    Followers& followers_;
    std::vector<Part> unstarted_;
    std::set<TaskId> running_;
    int ranks_ = 0;
    double extra_seconds_ = 0;
};

class Leader {
public:
    Leader(Followers& followers, const StepLayout& step, const StepLimits& limits)
        : followers_(followers), step_(step), limits_(limits) {
        facts_.leader = step.own.node;
        for (const std::string& name : step.nodes) facts_.nodes.push_back({name});
        for (auto& [id, follower] : followers) {
            if (follower.facts) facts_.nodes.at(id.node).tasks[id.task] = *follower.facts;
            if (!follower.facts) follower.connection.close();
        }
        note_who_is_missing();
    }

    StepFacts run(const Plan& plan) {
        facts_.tests_nccl = plan.request.wants("nccl");
        facts_.required_network = text_of(plan.setup.environment, "NCCL_NET");
        if (!facts_.tests_nccl || facts_.nodes_taking_part().size() < 2) return facts_;
        run_round(0, {facts_.nodes_taking_part()});
        // Even after a correct result, since only a comparison of pairs can show that it was slow.
        for (int round = 1; round <= most_pair_rounds && !facts_.has_hidden_gpus(); ++round) {
            const auto pairs = PairResults(facts_.trials, facts_.nodes_taking_part()).next_round();
            if (pairs.empty()) break;
            run_round(round, pairs);
        }
        return facts_;
    }

private:
    void note_who_is_missing() {
        for (int node = 0; node < std::ssize(step_.nodes); ++node) {
            Presence& presence = facts_.nodes[node].presence;
            for (int task = 0; task < step_.tasks.at(node) && presence == Presence::present; ++task) {
                const auto found = followers_.find({node, task});
                if (found == followers_.end()) presence = Presence::absent;
                if (found != followers_.end() && !found->second.connection) presence = Presence::left;
            }
        }
    }

    void run_round(int round, const std::vector<std::vector<int>>& groups) {
        // Also to those that are in no trial, so that they go on waiting.
        for (auto& [id, follower] : followers_) follower.connection.send(RoundBegins{round});
        std::vector<RunningTrial> trials;
        trials.reserve(groups.size());
        for (const std::vector<int>& nodes : groups) trials.emplace_back(round, nodes, facts_, followers_);
        Countdown countdown(limits_.work);
        for (auto turn = countdown.next_turn(); turn.count() > 0; turn = countdown.next_turn()) {
            std::vector<int> awaited;
            for (RunningTrial& trial : trials) trial.advance(awaited);
            if (awaited.empty()) break;
            wait_for_input(awaited, turn);
        }
        for (RunningTrial& trial : trials) facts_.trials.push_back(trial.finish());
        note_who_is_missing();
    }

    Followers& followers_;
    const StepLayout& step_;
    StepLimits limits_;
    StepFacts facts_;
};

}  // namespace

StepReport lead_step(Followers& followers, const StepLayout& step, const StepLimits& limits, const Plan& plan) {
    StepReport report(Leader(followers, step, limits).run(plan));
    const Exit verdict = report.verdict();
    for (auto& [id, follower] : followers) {
        Conclusion conclusion{verdict};
        if (report.across.contains(id.node)) conclusion.results = {report.across.at(id.node)};
        follower.connection.send(conclusion);
    }
    return report;
}

}  // namespace gpuenv::health
