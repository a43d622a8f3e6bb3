#include "auto/trial_job.hpp"

#include <ctime>

#include "auto/node_needs.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv {
namespace {

/// With [a|b], all of the job's nodes must have the same one. --test-only would mix them.
Strings alternatives_of(const std::string& constraint) {
    const std::size_t open = constraint.find('[');
    const std::size_t close = constraint.find(']', open);
    if (close == std::string::npos) return {constraint};
    Strings alternatives = split(constraint.substr(open + 1, close - open - 1), '|');
    for (std::string& one : alternatives) one = std::string(constraint).replace(open, close + 1 - open, one);
    return alternatives;
}

/// Slurm adds nodes to a list that is too short, but --test-only does not.
std::string filled_nodelist(const script::BatchOptions& options, const Strings& nodes) {
    Strings listed = expand_hostlist(options.value("nodelist").value_or(""));
    for (const std::string& name : nodes) {
        if (!listed.empty() && std::ssize(listed) < number_of(options, "nodes")) push_unique(listed, name);
    }
    return as_hostlist(listed);
}

/// From "Job 7 to start at 2027-01-02T15:59:35 using 32 processors on nodes h[1-2] in partition gpu".
Allocation allocation_in(std::string_view answer) {
    const Strings all = words(answer);
    const Strings marker{"processors", "on", "nodes"};
    const auto found = std::search(all.begin(), all.end(), marker.begin(), marker.end());
    if (found == all.begin() || all.end() - found <= std::ssize(marker)) return {};
    return {parse_long_number(found[-1]).value_or(0), expand_hostlist(found[std::ssize(marker)])};
}

}  // namespace

std::vector<Strings> trials_of(const script::BatchOptions& options, const Strings& nodes) {
    Strings common;
    for (const script::BatchOption& option : options.options) {
        if (options.find(option.name) != &option || contains(Strings{"chdir", "export", "constraint"}, option.name))
            continue;
        const std::string value = option.name == "nodelist" ? filled_nodelist(options, nodes) : option.value;
        common.push_back("--" + option.name + (value.empty() ? "" : "=" + value));
    }
    std::vector<Strings> trials;
    for (const std::string& constraint : alternatives_of(options.value("constraint").value_or(""))) {
        trials.push_back(common);
        if (!constraint.empty()) trials.back().push_back("--constraint=" + constraint);
    }
    return trials;
}

TrialAnswer try_job(const script::BatchOptions& options, const Strings& nodes, const SlurmSite& slurm,
                    const Environment& environment) {
    // With no profile in its options or its environment, the trial does not come back to gpuenv's filter.
    const Environment user{{"HOME", text_of(environment, "HOME")}, {"USER", text_of(environment, "USER")}};
    TrialAnswer trial;
    for (Strings command : trials_of(options, nodes)) {
        command.insert(command.begin(), {"sbatch", "--test-only", "--wrap=:"});
        const Outcome outcome = slurm.outcome_of(command, user);
        if (outcome.succeeded()) return {allocation_in(outcome.errors)};
        trial.lacks_nodes =
            trial.lacks_nodes || mentions(outcome.errors, "Requested node configuration is not available");
    }
    return trial;
}

AbsentNodes absent_nodes(const SlurmSite& slurm) {
    constexpr std::int64_t longest_wait = std::int64_t{14} * 24 * 3600;
    AbsentNodes absent;
    const auto add = [](const std::string& list, std::set<std::string>& names) {
        for (const std::string& name : expand_hostlist(list)) names.insert(name);
    };
    for (const std::string& list :
         words(slurm.ask({"sinfo", "--noheader", "--all", "--states=down,drain,fail,no_respond", "--format=%N"})
                   .value_or("")))
        add(list, absent.for_now);
    const Value reservations = slurm.ask({"scontrol", "--oneliner", "show", "reservation"}, times_as_seconds());
    for (const std::string& line : split(reservations.value_or(""), '\n')) {
        const SlurmLine settings = settings_on(line);
        const std::int64_t start =
            std::max<std::int64_t>(seconds_in(text_of(settings, "starttime")), std::time(nullptr));
        const bool is_short = seconds_in(text_of(settings, "endtime")) - start <= longest_wait;
        if (text_of(settings, "nodes") != "(null)")
            add(text_of(settings, "nodes"),
                is_short || mentions(text_of(settings, "flags"), "MAINT") ? absent.for_now : absent.for_long);
    }
    return absent;
}

}  // namespace gpuenv
