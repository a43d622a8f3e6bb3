#include "launch/which_profile.hpp"

#include "config/catalog.hpp"
#include "env/variables.h"
#include "launch/profile_name.hpp"

namespace gpuenv {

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
