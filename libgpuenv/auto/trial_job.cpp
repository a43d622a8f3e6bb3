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

bool is_worth_waiting_for(const SlurmLine& reservation, std::int64_t job_minutes) {
    constexpr std::int64_t day = 1440;
    const auto minute_of = [&](const char* key) { return seconds_in(text_of(reservation, key)) / 60; };
    const std::int64_t now = std::time(nullptr) / 60;
    const Strings flags = words(text_of(reservation, "flags"), ",");
    // The longest time from one start to the next.
    for (const auto& [flag, period] : {std::pair{"HOURLY", day / 24},
                                       {"DAILY", day},
                                       {"WEEKDAY", 3 * day},
                                       {"WEEKEND", 6 * day},
                                       {"WEEKLY", 7 * day}}) {
        if (contains(flags, flag)) return job_minutes <= period - (minute_of("endtime") - minute_of("starttime"));
    }
    if (contains(flags, "TIME_FLOAT")) return job_minutes <= minute_of("starttime") - now;
    return contains(flags, "MAINT") || minute_of("endtime") - std::max(minute_of("starttime"), now) <= 14 * day;
}

}  // namespace

std::vector<Strings> trials_of(const script::BatchOptions& options, const Strings& nodes) {
    Strings common;
    for (const script::BatchOption& option : options.options) {
        if (options.find(option.name) != &option ||
            contains(Strings{"chdir", "export", "constraint", "prefer"}, option.name))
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

AbsentNodes absent_nodes(const SlurmSite& slurm, std::int64_t job_minutes) {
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
        if (text_of(settings, "nodes") != "(null)")
            add(text_of(settings, "nodes"),
                is_worth_waiting_for(settings, job_minutes) ? absent.for_now : absent.for_long);
    }
    return absent;
}

}  // namespace gpuenv
