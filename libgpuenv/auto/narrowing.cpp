#include "auto/narrowing.hpp"

#include <set>

#include "auto/account_limits.hpp"
#include "auto/node_needs.hpp"
#include "auto/trial_job.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

using script::BatchOptions;

Strings nodes_in(const Strings& partitions, std::vector<KindFit> kinds, bool that_fit) {
    std::erase_if(kinds, [&](const KindFit& fit) { return !contains(partitions, fit.partition); });
    return nodes_of(kinds, that_fit);
}

bool shares_any(const Strings& names, const Strings& others) {
    const std::set<std::string> known(others.begin(), others.end());
    return has_any(names, [&](const std::string& name) { return known.contains(name); });
}

/// Tells where the job can run once it has lost some nodes. A node that it loses is lost in all of its partitions.
class Prospects {
public:
    Prospects(const JobToPlace& job, const NodesByPartition& nodes, const SlurmSite& slurm, Strings lost)
        : job_(job), nodes_(nodes), slurm_(slurm), limits_(read_limits(slurm)), lost_(std::move(lost)) {}

    [[nodiscard]] const std::map<std::string, PartitionLimits>& limits() const { return limits_; }
    [[nodiscard]] const Strings& too_large() const { return too_large_; }
    [[nodiscard]] const std::string& limit() const { return limit_; }

    /// The nodes that the job has to wait for. None if one of `partitions` has enough in service.
    [[nodiscard]] Strings awaited_in(const Strings& partitions) const {
        Strings all;
        for (const std::string& partition : partitions) {
            if (!awaited_.contains(partition)) return {};
            all.insert(all.end(), awaited_.at(partition).begin(), awaited_.at(partition).end());
        }
        return all;
    }

    /// The job also loses the nodes on which it would be too large for an account's limit, if it runs on others.
    bool runs_in(const std::string& partition) {
        Strings over = too_large_in(partition);
        while (const auto allocation = allocation_in(partition, over)) {
            const bool may_grow = size_depends_on_nodes(*allocation, options_in(partition), limits_.at(partition));
            if (!may_grow || !breaks_limit(*allocation, partition, job_.options)) {
                too_large_.insert(too_large_.end(), over.begin(), over.end());
                lost_.insert(lost_.end(), over.begin(), over.end());
                return true;
            }
            const std::size_t before = over.size();
            for (const NodeGroup& group : nodes_.at(partition)) {
                if (shares_any(group.names, allocation->nodes))
                    over.insert(over.end(), group.names.begin(), group.names.end());
            }
            if (over.size() == before) break;
        }
        return false;
    }

    /// Whether `kept` is sure to start the job if `dropped` does.
    bool stands_in(const std::string& kept, const std::string& dropped, const BatchOptions& queued) {
        if (!can_stand_in(limits_.at(kept), limits_.at(dropped), queued) || !runs_in(kept)) return false;
        if (count_alike(limits_.at(kept), limits_.at(dropped)) || !has_account_limits(kept)) return true;
        const auto allocation = allocation_in(kept, {});
        return allocation && !breaks_limit(*allocation, kept, queued) && *accounts_;
    }

private:
    [[nodiscard]] BatchOptions options_in(const std::string& partition) const {
        std::int64_t megabytes = 0;
        for (const NodeGroup& group : nodes_.at(partition)) megabytes = std::max(megabytes, group.megabytes);
        BatchOptions options = with_cpus_for_memory(job_.options, limits_.at(partition), megabytes);
        options.options.push_back({"partition", partition, 0});
        return options;
    }

    /// `options_in`, kept off the nodes that it has lost and off `more`.
    [[nodiscard]] BatchOptions narrowed_in(const std::string& partition, Strings more) const {
        more.insert(more.end(), lost_.begin(), lost_.end());
        BatchOptions options = options_in(partition);
        if (!more.empty()) options.options.push_back({"exclude", exclusion(more, job_.options), 0});
        return options;
    }

    /// Slurm keeps choosing the nodes that it likes best, even if a limit then holds the job back and others are idle.
    Strings too_large_in(const std::string& partition) {
        const PartitionLimits& own = limits_.at(partition);
        const BatchOptions options = narrowed_in(partition, {});
        Strings over;
        for (const NodeGroup& group : nodes_for_job(nodes_.at(partition), options)) {
            const auto allocation = allocation_among({group}, options, own);
            if (allocation && size_depends_on_nodes(*allocation, options, own) &&
                breaks_limit(*allocation, partition, job_.options))
                over.insert(over.end(), group.names.begin(), group.names.end());
        }
        return over;
    }

    std::optional<Allocation> allocation_in(const std::string& partition, const Strings& without) {
        const BatchOptions options = narrowed_in(partition, without);
        const auto [answer, is_new] = answers_.try_emplace({partition, options.value("exclude")});
        if (!is_new) return answer->second;

        awaited_.erase(partition);
        std::vector<NodeGroup> left = nodes_for_job(nodes_.at(partition), options);
        if (left.empty() || loses_preferred_nodes(partition, options)) return std::nullopt;
        const TrialAnswer trial = try_job(options, names_in(left), slurm_, job_.environment);
        if (!trial.lacks_nodes) return answer->second = trial.allocation;
        // Users fill the queue during a maintenance too, and the nodes that do not fit come back with the rest.
        const PartitionLimits& own = limits_.at(partition);
        const Value shortest = shortest_time(with_default_time(options, {own}));
        const AbsentNodes absent = absent_nodes(slurm_, minutes_in(shortest.value_or(text_of(own, "maxtime"))));
        for (NodeGroup& group : left)
            std::erase_if(group.names, [&](auto& name) { return absent.for_long.contains(name); });
        Strings out = names_in(left);
        std::erase_if(out, [&](const std::string& name) { return !absent.for_now.contains(name); });
        if (out.empty()) return std::nullopt;
        awaited_[partition] = out;
        return answer->second = allocation_among(left, options, limits_.at(partition));
    }

    /// Slurm refuses a job that could not run on the nodes that it prefers, although --test-only does not.
    [[nodiscard]] bool loses_preferred_nodes(const std::string& partition, BatchOptions options) const {
        const Value preferred = options.value("prefer");
        if (!preferred) return false;
        options.options.push_back({"constraint", *preferred, 0});
        return !allocation_among(nodes_for_job(nodes_.at(partition), options), options, limits_.at(partition));
    }

    [[nodiscard]] bool has_account_limits(const std::string& partition) const {
        return mentions(text_of(limits_.at(partition), "accountingstorageenforce"), "limits");
    }

    /// False also if slurmdbd does not tell.
    bool breaks_limit(const Allocation& allocation, const std::string& partition, const BatchOptions& options) {
        const PartitionLimits& own = limits_.at(partition);
        if (!has_account_limits(partition)) return false;
        if (!accounts_) accounts_ = read_account_limits(slurm_, text_of(own, "clustername"));
        const Resources size = size_of(allocation, nodes_.at(partition), options_in(partition), own);
        const Value broken = *accounts_ ? broken_limit(**accounts_, size, options, own) : Value();
        if (broken) limit_ = *broken;
        return broken.has_value();
    }

    const JobToPlace& job_;
    const NodesByPartition& nodes_;
    const SlurmSite& slurm_;
    std::map<std::string, PartitionLimits> limits_;
    Strings lost_;
    Strings too_large_;
    std::string limit_;
    std::map<std::pair<std::string, Value>, std::optional<Allocation>> answers_;
    std::map<std::string, Strings> awaited_;
    std::optional<std::optional<AccountLimits>> accounts_;  ///< Once slurmdbd has been asked.
};

}  // namespace

Narrowing narrow(const JobToPlace& job, const std::vector<KindFit>& kinds, const NodesByPartition& nodes,
                 const SlurmSite& slurm) {
    Strings kept = job.partitions;
    std::erase_if(kept, [&](const std::string& partition) {
        return nodes_in({partition}, kinds, true).empty() && !nodes_in({partition}, kinds, false).empty();
    });
    if (kept.empty()) return {};
    const Strings unfit = nodes_in(kept, kinds, false);
    Prospects prospects(job, nodes, slurm, unfit);
    const auto& limits = prospects.limits();
    if (has_any(job.partitions, [&](const std::string& partition) { return !limits.contains(partition); })) return {};

    std::erase_if(kept, [&](const std::string& partition) {
        return shares_any(names_in(nodes.at(partition)), unfit) && !prospects.runs_in(partition);
    });
    std::vector<PartitionLimits> kept_limits;
    for (const std::string& partition : kept) kept_limits.push_back(limits.at(partition));
    const BatchOptions queued = with_default_time(job.options, kept_limits);
    for (const std::string& dropped : except(job.partitions, kept)) {
        if (has_any(kept, [&](const std::string& one) { return prospects.stands_in(one, dropped, queued); })) continue;
        return {.remark = prospects.limit().empty() ? "" : "On the other nodes it would break " + prospects.limit()};
    }

    Narrowing found{kept, nodes_in(kept, kinds, false)};
    const auto shown = [](const Strings& names) { return excerpt(as_hostlist(names), 60); };
    Strings remarks;
    if (const Strings& more = prospects.too_large(); !more.empty()) {
        found.excluded.insert(found.excluded.end(), more.begin(), more.end());
        remarks.push_back(
            fmt::format("It is also kept off {}, where it would break {}", shown(more), prospects.limit()));
    }
    if (const Strings awaited = prospects.awaited_in(kept); !awaited.empty())
        remarks.push_back(fmt::format("It waits for nodes that are out of service or reserved: {}", shown(awaited)));
    found.remark = join(remarks, ". ");
    return found;
}

}  // namespace gpuenv
