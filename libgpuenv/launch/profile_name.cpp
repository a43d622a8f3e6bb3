#include "launch/profile_name.hpp"

#include "env/percent_code.hpp"
#include "env/variables.h"
#include "slurm/job_partition.hpp"

namespace gpuenv {

Value name_given(const Value& option, const Environment& environment) {
    if (option) return option;
    const std::string variable = text_of(environment, asked_profile_variable);
    return variable.empty() ? Value() : variable;
}

Patch pass_on_name(const Value& option, const Environment& environment, bool starts_job) {
    // The variable has lost to the option, and must not win again in the job's own steps.
    if (option) return {{profile_name_variable, carried_name(*option)}, {asked_profile_variable, std::nullopt}};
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

bool names_profile_of(const ActiveProfile& active, std::string_view name, const Path& config_file) {
    const auto is_name = [&](const std::string& known) { return equal_ignoring_case(known, name); };
    return active.config == config_file && (is_name(active.profile) || has_any(active.aliases, is_name));
}

}  // namespace gpuenv
