#include "health/across_nodes.hpp"

#include <future>

#include "base/time.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::health {
namespace {

/// This node's place among the step's.
class Ring {
public:
    Ring(const Plan& plan, Strings nodes, int rank) : plan_(plan), nodes_(std::move(nodes)), rank_(rank) {}

    [[nodiscard]] Result check() const {
        Result whole = reduce(0, first_port(), rank_, size());
        if (whole.status == Status::passed || whole.measures.contains("wrong")) return whole;

        // NCCL does not say whom it waited for, so each rank now meets its two neighbours alone. Both at once: a
        // rank that waited for one would keep the other waiting, and be blamed in turn.
        const int next = (rank_ + 1) % size();
        const int previous = (rank_ + size() - 1) % size();
        Strings absent;
        if (size() == 2) {
            absent.push_back(title(next));
        } else {
            auto with_next = std::async(std::launch::async, [&] { return reduce(rank_, pair_port(rank_), 0, 2); });
            if (reduce(previous, pair_port(previous), 1, 2).status != Status::passed) absent.push_back(title(previous));
            if (with_next.get().status != Status::passed) absent.push_back(title(next));
        }
        whole.status = Status::failed;
        whole.message =
            absent.empty()
                ? fmt::format("{}; both neighbouring ranks answer, so see the other ranks' reports", whole.message)
                : fmt::format("{} failed or never connected ({})", join(absent, " and "), whole.message);
        return whole;
    }

    [[nodiscard]] std::string title(int rank) const { return fmt::format("rank {} ({})", rank, nodes_.at(rank)); }

private:
    [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
    [[nodiscard]] int number(const char* name) const {
        return parse_number(text_of(plan_.setup.environment, name)).value_or(0);
    }

    /// Below the ports that Linux hands out, and different for steps that may share a node.
    [[nodiscard]] int first_port() const {
        if (const int chosen = number("GPUENV_PORT")) return chosen;
        return 20000 + (number("SLURM_JOB_ID") % 1000 * 8 + number("SLURM_STEP_ID") % 8) * 5 % 12000;
    }
    /// Nodes can share an address, so neighbours differ.
    [[nodiscard]] int pair_port(int host) const { return first_port() + 1 + host % 4; }

    [[nodiscard]] std::string address(int rank) const {
        const auto rows = SlurmSite(plan_.setup.environment).nodes({"%o"}, nodes_.at(rank));
        const std::string found = rows.empty() ? nodes_.at(rank) : rows.front().front();
        return mentions(found, ":") ? "[" + found + "]" : found;
    }

    [[nodiscard]] Result reduce(int host, int port, int rank, int ranks) const {
        ProbeRequest request = plan_.request;
        request.checks = {"nccl-nodes"};
        request.rank = rank;
        request.ranks = ranks;
        ProbeSetup setup = plan_.setup;
        setup.environment["NCCL_COMM_ID"] = fmt::format("{}:{}", address(host), port);
        const ProbeRun run = run_probe(request, setup);
        if (const Result* result = run.report.find("nccl-nodes", "")) return *result;
        return {"nccl-nodes", {}, Status::failed, run.cause.empty() ? "this rank's GPU could not be used" : run.cause};
    }

    const Plan& plan_;
    Strings nodes_;
    int rank_;
};

}  // namespace

std::optional<Result> check_across_nodes(const Plan& plan, const Report& local) {
    const Strings nodes = expand_hostlist(text_of(plan.setup.environment, "SLURM_STEP_NODELIST"));
    // A node's place in that list is the one thing that every rank works out alike.
    const auto own = std::find(nodes.begin(), nodes.end(), text_of(plan.setup.environment, "SLURMD_NODENAME"));
    if (nodes.size() < 2 || own == nodes.end()) return std::nullopt;
    if (contains(plan.turned_off, "nccl-nodes")) return Result{"nccl-nodes", {}, Status::skipped, turned_off_reason};
    const int rank = static_cast<int>(own - nodes.begin());
    const Ring ring(plan, nodes, rank);

    const Result* nccl = local.find("nccl", "");
    if (nccl == nullptr || nccl->status != Status::passed) {
        const bool is_at_fault =
            local.verdict() == Exit::problem || (nccl != nullptr && nccl->status == Status::warned);
        return Result{
            "nccl-nodes",
            {},
            is_at_fault ? Status::failed : Status::skipped,
            fmt::format("{} does not take part, because the nccl check did not pass on its node", ring.title(rank))};
    }
    const Stopwatch watch;
    Result result = ring.check();
    result.seconds = watch.elapsed().count();
    return result;
}

}  // namespace gpuenv::health
