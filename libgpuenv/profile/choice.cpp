#include "profile/choice.hpp"

#include <array>

#include "env/percent_code.hpp"

namespace gpuenv {
namespace {

constexpr std::array<std::string_view, 3> chosen_by_texts{"name", "default", "auto"};

/// After `-p a,b`, Slurm before 24.11.3 gives steps the whole list. It moves the partition that runs the job to the
/// front, and relies on that itself when slurmctld restarts.
std::string running_partition(const std::string& list) {
    return list.substr(0, list.find(','));
}

}  // namespace

std::string text_of(ChosenBy how) {
    return std::string(chosen_by_texts.at(static_cast<std::size_t>(how)));
}

ChosenBy chosen_by(const Environment& environment) {
    for (const ChosenBy how : {ChosenBy::partition_default, ChosenBy::automatic}) {
        if (text_of(environment, chosen_by_variable) == text_of(how)) return how;
    }
    return ChosenBy::name;
}

bool is_under_default(const Environment& environment) {
    return chosen_by(environment) == ChosenBy::partition_default;
}

Value name_given(const Value& option, const Environment& environment) {
    if (option) return option;
    const std::string variable = text_of(environment, "GPUENV");
    return variable.empty() ? Value() : variable;
}

Patch pass_on_name(const Value& option, const Environment& environment, bool starts_job) {
    // The variable has lost to the option, and must not win again in the job's own steps.
    if (option) return {{profile_name_variable, carried_name(*option)}, {"GPUENV", std::nullopt}};
    if (const Value name = name_given(option, environment)) return {{profile_name_variable, carried_name(*name)}};

    // A job that resubmits itself keeps its profile, while a job sent to another partition gets that one's rules.
    if (!starts_job || !environment.contains("SLURM_JOB_PARTITION")) return {};
    const std::string enclosing_partition = partition_in_effect(environment);
    const Value name = inherited_name(environment, enclosing_partition);
    return {{profile_name_variable, name ? carried_name(*name) + "@" + enclosing_partition : Value()}};
}

std::string carried_name(const std::string& name) {
    return name.starts_with('/') ? percent_encode(name) : name;
}

Value inherited_name(const Environment& environment, const std::string& partition) {
    const std::string carried = text_of(environment, profile_name_variable);
    const std::size_t at = carried.find('@');
    const std::string name = carried.substr(0, at);
    if (carried.empty() || (at != std::string::npos && !contains(split(carried.substr(at + 1), ','), partition)))
        return std::nullopt;
    return name.starts_with('/') ? percent_decode(name).value_or(name) : name;
}

bool names_profile_of(const UndoRecord& record, std::string_view name, const Path& config_file) {
    const auto is_name = [&](const std::string& known) { return equal_ignoring_case(known, name); };
    return record.config == config_file && (is_name(record.profile) || has_any(record.aliases, is_name));
}

std::string partition_of(const std::string& job_id, const Environment& environment) {
    // In a heterogeneous step, the plain variable is the last component's. srun still uses the older word, "pack".
    for (const std::string group : {"_HET_GROUP_", "_PACK_GROUP_"}) {
        for (int number = 0;; ++number) {
            const std::string suffix = group + std::to_string(number);
            const Value id = lookup(environment, "SLURM_JOB_ID" + suffix);
            if (!id) break;
            const Value partition = lookup(environment, "SLURM_JOB_PARTITION" + suffix);
            if (id == job_id && partition) return running_partition(*partition);
        }
    }
    return running_partition(text_of(environment, "SLURM_JOB_PARTITION"));
}

std::string partition_in_effect(const Environment& environment) {
    // The record has the real partition, where in a heterogeneous step Slurm's variable may be another component's.
    const auto record = read_record(environment);
    return record && record->job == text_of(environment, "SLURM_JOB_ID")
               ? record->partition
               : running_partition(text_of(environment, "SLURM_JOB_PARTITION"));
}

}  // namespace gpuenv
