#include "rules/choice.hpp"

#include "rules/undo_record.hpp"

namespace gpuenv {
namespace {

/// `partitions` may be a list, as SLURM_JOB_PARTITION is after `-p a,b`.
Value carried_name(const Environment& environment, const std::string& partitions) {
    const std::string carried = text_of(environment, carrier_variable);
    const std::size_t at = carried.find('@');
    if (at == std::string::npos) return carried.empty() ? Value() : carried;
    const Strings here = split(partitions, ',');
    for (const std::string& partition : split(carried.substr(at + 1), ',')) {
        if (contains(here, partition)) return carried.substr(0, at);
    }
    return std::nullopt;
}

}  // namespace

Value name_given(const Value& option, const Environment& environment) {
    if (option) return option;
    const std::string variable = text_of(environment, "GPUENV");
    return variable.empty() ? Value() : variable;
}

Patch hand_on(const Value& option, const Environment& environment, bool starts_job) {
    // The variable has lost to the option, and must not win again in the job's own steps.
    if (option) return {{carrier_variable, option}, {"GPUENV", std::nullopt}};
    if (const Value name = name_given(option, environment)) return {{carrier_variable, name}};

    // A job that resubmits itself keeps its profile, while a job sent to another partition gets that one's rules.
    const Value enclosing_partition = lookup(environment, "SLURM_JOB_PARTITION");
    if (!starts_job || !enclosing_partition) return {};
    const Value name = carried_name(environment, *enclosing_partition);
    return {{carrier_variable, name ? *name + "@" + *enclosing_partition : Value()}};
}

Value name_for_step(const Value& option, const Environment& environment, const std::string& partition) {
    const Value name = name_given(option, environment);
    return name ? name : carried_name(environment, partition);
}

Value name_in_effect(const Environment& environment, const std::string& partition) {
    const auto record = own_record(environment, partition);
    return record ? record->profile : Value();
}

std::string partition_in_effect(const Environment& environment) {
    // The record has the real partition where Slurm's variable may hold a list.
    const auto record = read_record(environment);
    return record && own_record(environment, record->partition) ? record->partition
                                                                : text_of(environment, "SLURM_JOB_PARTITION");
}

}  // namespace gpuenv
