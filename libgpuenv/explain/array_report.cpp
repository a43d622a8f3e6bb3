#include "explain/array_report.hpp"

#include <numeric>

namespace gpuenv::explain {
namespace {

struct TaskGroup {
    std::size_t first = 0;
    std::vector<int> numbers{};
};

std::size_t chosen_task(const FoundJob& array, const std::vector<QuickLook>& looks) {
    const auto rank = [&](std::size_t at) {
        const std::string& state = looks[at].outcome.state;
        const bool has_started = array.jobs[at].started() != 0;
        if (is_failure(state) && has_started) return 0;
        if (looks[at].cause) return has_started ? 1 : 2;
        return !has_started ? 5 : array.jobs[at].job.job == array.id ? 3 : 4;
    };
    std::size_t chosen = 0;
    for (std::size_t at = 0; at < looks.size(); ++at) chosen = rank(at) < rank(chosen) ? at : chosen;
    return chosen;
}

/// The largest group first.
Json causes_json(const FoundJob& array, const std::vector<QuickLook>& looks) {
    std::vector<TaskGroup> groups;
    for (std::size_t at = 0; at < looks.size(); ++at) {
        if (!looks[at].cause) continue;
        TaskGroup* known = find_first(groups, [&](const TaskGroup& group) {
            // Where the log tells nothing, the status is all that sets tasks apart.
            const QuickLook& first = looks[group.first];
            return first.cause->problem == looks[at].cause->problem &&
                   (!first.cause->traits().is_any_failure || first.outcome.exit_code == looks[at].outcome.exit_code);
        });
        std::vector<int>& numbers = (known == nullptr ? groups.emplace_back(TaskGroup{at}) : *known).numbers;
        for (const int number : array.jobs[at].numbers()) numbers.push_back(number);
    }
    std::ranges::stable_sort(groups, std::greater(), [](const TaskGroup& group) { return group.numbers.size(); });
    Json causes = Json::array();
    for (const auto& [first, numbers] : groups) {
        const Sign& cause = *looks[first].cause;
        causes.push_back({{"id", cause.problem->id},
                          {"blame", blame_name(cause.problem->blame)},
                          {"message", cause.problem->message},
                          {"count", numbers.size()},
                          {"tasks", task_list(numbers)},
                          {"example", array.jobs[first].job.title()},
                          {"line", cause.line}});
    }
    return causes;
}

}  // namespace

std::vector<std::size_t> reading_order(const std::vector<QuickLook>& looks) {
    std::map<std::tuple<std::string, int, int>, std::size_t> seen;
    std::vector<std::pair<bool, std::size_t>> turns;
    for (const QuickLook& look : looks) {
        const JobOutcome& outcome = look.outcome;
        turns.emplace_back(outcome.state == "COMPLETED" || is_active(outcome.state),
                           seen[{outcome.state, outcome.exit_code.value_or(0), outcome.signal.value_or(0)}]++);
    }
    std::vector<std::size_t> order(looks.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t at) { return turns[at]; });
    return order;
}

ArrayReport report_on_array(const FoundJob& array, LogFinder& finder, const NotesOfNodes& notes) {
    std::vector<QuickLook> looks = without_logs(array.jobs);
    LogBudget budget(std::uintmax_t{2} << 30U, std::uintmax_t{256} << 20U, Seconds(10));
    for (const std::size_t at : reading_order(looks)) looks[at] = look_at(array.jobs[at], finder, notes, budget);
    std::vector<int> not_read;
    for (std::size_t at = 0; at < looks.size(); ++at) {
        if (looks[at].is_read || is_active(looks[at].outcome.state)) continue;
        for (const int number : array.jobs[at].numbers()) not_read.push_back(number);
    }
    return {chosen_task(array, looks),
            {{"job", array.id},
             {"states", count_states(array.jobs, looks)},
             {"causes", causes_json(array, looks)},
             {"not_read", or_null(task_list(not_read))}}};
}

}  // namespace gpuenv::explain
