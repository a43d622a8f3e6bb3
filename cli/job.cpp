#include <fmt/chrono.h>

#include "command.hpp"
#include "record/programs.hpp"
#include "record/record_report.hpp"
#include "record/store.hpp"

namespace gpuenv::cli {
namespace {

constexpr std::size_t recent_jobs = 20;

std::string start_time(const JobRecord& record) {
    return fmt::format("{:%F %R}", fmt::localtime(record.time));
}

void list_jobs(const Invocation& invocation) {
    std::vector<JobRecord> records = RecordStore(invocation.environment).all();
    const std::size_t total = records.size();
    if (!invocation.option("all")) records.resize(std::min(total, recent_jobs));
    if (invocation.json) {
        Json list = Json::array();
        for (const JobRecord& record : records) list.push_back(job_json(record));
        return print_json({{"jobs", list}});
    }
    if (records.empty()) return fmt::print("There are no records yet. A job gets one when it starts with a profile.\n");
    std::vector<Strings> rows{{"JOB", "STARTED", "PARTITION", "NODES", "PROFILE", "NAME"}};
    for (const JobRecord& record : records) {
        rows.push_back({record.title(), start_time(record), record.partition, excerpt(record.nodes, 24), record.profile,
                        excerpt(record.name, 40)});
    }
    print_table(rows);
    if (total > records.size()) fmt::print("`gpuenv job --all` lists all {}.\n", total);
}

void print_what_is_missing(const JobRecord& record) {
    for (const std::string& gap : gaps_in(record)) fmt::print("\n{}\n", gap);
}

void show_job(const JobRecord& record, const Invocation& invocation) {
    const Json document = job_json(record);
    if (invocation.json) return print_json(document);
    std::vector<Strings> rows{{"job", record.title()},
                              {"name", record.name},
                              {"started", start_time(record)},
                              {"directory", record.directory}};
    for (const std::string& file : document["output"].get<Strings>()) rows.push_back({"output", file});
    for (const Fact& fact : facts_of(record)) rows.push_back({fact.subject, fact.value});
    print_table(rows);
    print_what_is_missing(record);
}

void compare_jobs(const JobRecord& first, const JobRecord& second, const Invocation& invocation) {
    const bool is_observed = main_program(first) != nullptr && main_program(second) != nullptr;
    const std::vector<Difference> found = differences(first, second);
    if (invocation.json) {
        Json list = Json::array();
        for (const auto& [subject, one, other] : found)
            list.push_back({{"subject", subject}, {"first", or_null(one)}, {"second", or_null(other)}});
        return print_json({{"first", first.title()},
                           {"second", second.title()},
                           {"differences", list},
                           {"complete", first.details.is_known && second.details.is_known},
                           {"observed", is_observed}});
    }
    if (found.empty()) {
        fmt::print("Jobs {} and {} show no difference in {}.\n", first.title(), second.title(),
                   is_observed ? "their records" : "how they started, but what they ran is not known");
    }
    for (const auto& [subject, one, other] : found) {
        print_line(subject);
        print_table({{"", first.title(), one.value_or("(none)")}, {"", second.title(), other.value_or("(none)")}});
    }
    for (const JobRecord* record : {&first, &second}) print_what_is_missing(*record);
}

void run_job(const Invocation& invocation) {
    if (invocation.name.empty()) return list_jobs(invocation);
    const JobRecord first = required_record(invocation.name, invocation.environment);
    const Value other = invocation.option("other");
    other ? compare_jobs(first, required_record(*other, invocation.environment), invocation)
          : show_job(first, invocation);
}

}  // namespace

void add_job(CLI::App& app, Invocation& invocation) {
    CLI::App& command = add_command(app, "job", "List your recent jobs, show what one ran with, or compare two",
                                    {"gpuenv job", "gpuenv job 1234", "gpuenv job 1180 1234"});
    command.add_option("ID", invocation.name, "A job");
    command.add_option_function<std::string>(
        "OTHER", [&](const std::string& id) { invocation.options["other"] = id; }, "A job to compare it with");
    add_switch(command, invocation, "all", fmt::format("List all records, and not only the last {}", recent_jobs));
    add_json_flag(command, invocation);
    command.callback([&] { run_job(invocation); });
}

}  // namespace gpuenv::cli
