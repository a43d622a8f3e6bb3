#include <fmt/chrono.h>

#include "command.hpp"
#include "explain/job_list.hpp"
#include "explain/job_reading.hpp"
#include "record/programs.hpp"
#include "record/record_report.hpp"

namespace gpuenv::cli {
namespace {

constexpr std::size_t recent_jobs = 20;

std::string start_time(const JobRecord& record) {
    return fmt::format("{:%F %R}", fmt::localtime(record.time));
}

/// What the table shows of an outcome. Each is empty if it is not known.
struct OutcomeText {
    std::string state, exit, time, cause;

    explicit OutcomeText(const Json& outcome) {
        if (!outcome["state"].is_null()) state = outcome["state"];
        if (!outcome["exit_code"].is_null()) exit = outcome["exit_code"].dump();
        if (!outcome["signal"].is_null()) exit = "signal " + outcome["signal"].dump();
        if (!outcome["seconds"].is_null()) time = explain::duration_text(outcome["seconds"]);
        if (!outcome["cause"].is_null()) cause = outcome["cause"];
    }
};

Json json_with_outcome(const JobRecord& record, const Json& outcome) {
    Json document = job_json(record);
    document.update(outcome);
    return document;
}

void list_jobs(const Invocation& invocation) {
    const auto [jobs, total, has_slurm_answered] =
        explain::list_jobs(invocation.environment, invocation.option("all") ? SIZE_MAX : recent_jobs,
                           invocation.json ? explain::Arrays::by_record : explain::Arrays::as_one);
    if (invocation.json) {
        Json list = Json::array();
        for (const auto& [record, outcome] : jobs) list.push_back(json_with_outcome(record, outcome));
        return print_json({{"jobs", list}});
    }
    if (jobs.empty()) return fmt::print("There are no records yet. A job gets one when it starts with a profile.\n");
    std::vector<Strings> rows{
        {"JOB", "STARTED", "STATE", "EXIT", "TIME", "CAUSE", "PARTITION", "NODES", "PROFILE", "NAME"}};
    for (const auto& [record, outcome] : jobs) {
        const OutcomeText text(outcome);
        const bool is_array = outcome.contains("states");
        rows.push_back({is_array ? record.array_job : record.title(), start_time(record),
                        is_array ? explain::states_text(outcome["states"]) : text.state, text.exit, text.time,
                        excerpt(text.cause, 40), record.partition, is_array ? "" : excerpt(record.nodes, 24),
                        record.profile, excerpt(record.name, 40)});
        std::ranges::replace(rows.back(), "", "-");
    }
    print_table(rows);
    if (!has_slurm_answered) fmt::print("slurmctld did not answer, so some states may be missing.\n");
    if (total > jobs.size()) fmt::print("`gpuenv job --all` lists all {}.\n", total);
}

void print_what_is_missing(const JobRecord& record) {
    for (const std::string& gap : gaps_in(record)) fmt::print("\n{}\n", gap);
}

void show_job(const JobRecord& record, bool is_array, const Invocation& invocation) {
    const Json outcome = explain::outcome_of_record(record, is_array, invocation.environment);
    const Json document = json_with_outcome(record, outcome);
    if (invocation.json) return print_json(document);
    std::vector<Strings> rows{
        {"job", record.title()}, {"cluster", record.cluster}, {"name", record.name}, {"started", start_time(record)}};
    const OutcomeText text(outcome);
    for (const Strings& row :
         std::vector<Strings>{{"state", text.state.empty() ? "unknown" : text.state},
                              {"exit", text.exit},
                              {"time", text.time},
                              {"cause", text.cause},
                              {"array", is_array ? explain::states_text(outcome["states"]) : ""}}) {
        if (!row[1].empty()) rows.push_back(row);
    }
    rows.push_back({"directory", record.directory});
    for (const std::string& file : document["output"].get<Strings>()) rows.push_back({"output", file});
    for (const Fact& fact : facts_of(record)) rows.push_back({fact.subject, fact.value});
    print_table(rows);
    print_what_is_missing(record);
}

void compare_jobs(const JobRecord& first, const JobRecord& second, const Invocation& invocation) {
    const bool are_observed = is_observed(first) && is_observed(second);
    const std::vector<Difference> found = differences(first, second);
    if (invocation.json) {
        Json list = Json::array();
        for (const auto& [subject, one, other] : found)
            list.push_back({{"subject", subject}, {"first", or_null(one)}, {"second", or_null(other)}});
        return print_json({{"first", first.title()},
                           {"second", second.title()},
                           {"differences", list},
                           {"complete", first.details.is_known && second.details.is_known},
                           {"observed", are_observed}});
    }
    if (first.is_of_sibling || second.is_of_sibling) {
        fmt::print(
            "The software of these jobs cannot be compared, because an array keeps only some of its tasks' records.\n");
    } else if (found.empty()) {
        fmt::print("Jobs {} and {} show no difference in {}.\n", first.title(), second.title(),
                   are_observed ? "their records" : "how they started, but what they ran is not known");
    }
    for (const auto& [subject, one, other] : found) {
        print_line(subject);
        print_table({{"", first.title(), one.value_or("(none)")}, {"", second.title(), other.value_or("(none)")}});
    }
    for (const JobRecord* record : {&first, &second}) print_what_is_missing(*record);
}

void run_job(const Invocation& invocation) {
    if (invocation.name.empty()) return list_jobs(invocation);
    const auto [first, is_array] = explain::record_named(invocation.name, invocation.environment);
    const Value other = invocation.option("other");
    other ? compare_jobs(first, explain::record_named(*other, invocation.environment).record, invocation)
          : show_job(first, is_array, invocation);
}

}  // namespace

void add_job(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "job", "List your recent jobs, show what one ran with, or compare two",
                                    {"gpuenv job", "gpuenv job 1234", "gpuenv job 1180 last"});
    command.add_option("ID", invocation.name, "A job's id, or last");
    command.add_option_function<std::string>(
        "OTHER", [&](const std::string& id) { invocation.options["other"] = id; }, "A job to compare it with");
    add_switch(command, invocation, "all", fmt::format("List all records, and not only the last {}", recent_jobs));
    add_json_flag(command, invocation);
    command.callback([&] { run_job(invocation); });
}

}  // namespace gpuenv::cli
