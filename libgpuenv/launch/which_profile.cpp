#include "launch/which_profile.hpp"

#include "config/catalog.hpp"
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

Selection which_profile(Purpose purpose, const Value& named, const std::string& partition, const Environment& job,
                        const std::function<const Config&()>& config) {
    using Source = Selection::Source;
    if (named) return {named, Source::named};
    if (const Value has = lookup(job, profile_variable); has && purpose == Purpose::repair) {
        return {has, Source::active, chosen_by(job)};
    }
    if (purpose != Purpose::preview_job) {
        if (const Value variable = name_given(std::nullopt, job)) return {variable, Source::named};
        const Value inherited = inherited_name(job, partition);
        // An inherited name is that of the job's profile, even if the config no longer knows it.
        const bool may_keep =
            purpose == Purpose::start_step && !(inherited && (is_none(*inherited) || is_auto(*inherited)));
        if (const auto active = may_keep ? own_active_profile(job, partition) : std::nullopt) {
            return {active->profile, Source::active, chosen_by(job)};
        }
        if (inherited) return {inherited, Source::inherited};
    }
    // A broken rule may also be wrong about the partition's GPUs.
    if (purpose == Purpose::preview_job) Catalog(config(), partition).require_whole_rule();
    return {partition.empty() ? Value() : Catalog(config(), partition).default_name(), Source::partition_default,
            ChosenBy::partition_default};
}

}  // namespace gpuenv
