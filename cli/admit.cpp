// For cli_filter.lua: `gpuenv admit [--partition A,B] -- NAME [--OPTION=VALUE...] [-- COMMAND...]`. It prints "refused"
// if no node that the job can get allows the profile. Otherwise it prints a line for each option to change, "partitions
// A" or "exclude NODES". It says why on standard error. An empty NAME stands for the one that the job inherits.
// With --options-unknown, it judges only whole partitions. --no-batch is for srun and salloc.

#include "auto/placement.hpp"
#include "base/message.hpp"
#include "command.hpp"
#include "launch/admission.hpp"
#include "launch/which_profile.hpp"
#include "slurm/job_partition.hpp"

namespace gpuenv::cli {
namespace {

/// The name that the job inherits. Empty unless it holds in some of the job's partitions, and all of those allow it.
/// The job's other partitions go to `with_own_rules`.
Admission admit_inherited(const Strings& partitions, const Environment& environment, Strings& with_own_rules) {
    const Environment job = patched(environment, pass_on_name(std::nullopt, environment, true));
    const Value name = inherited_name(job, partition_in_effect(environment));
    const auto has_own_rules = [&](const std::string& partition) { return !inherited_name(job, partition); };
    Strings holding = partitions;
    std::erase_if(holding, has_own_rules);
    if (!name || (holding.empty() && !partitions.empty())) return {};
    Admission admission = admit_profile(*name, holding, environment);
    if (admission.allowing.empty() || !admission.refusals.empty() || has_any(admission.allowing, has_own_rules))
        return {};
    with_own_rules = except(partitions, holding);
    if (!partitions.empty()) admission.allowing = partitions;
    return admission;
}

void admit(const Invocation& invocation, bool knows_options, bool is_batch) {
    const Strings& words = invocation.after_dashes;
    if (words.empty()) refuse("`gpuenv admit` is for cli_filter.lua; use `gpuenv list --partition`");
    const Strings partitions = split(invocation.partition, ',');
    Strings with_own_rules;
    const Admission admission = words.front().empty()
                                    ? admit_inherited(partitions, invocation.environment, with_own_rules)
                                    : admit_profile(words.front(), partitions, invocation.environment);
    for (const std::string& refusal : admission.refusals) tell(refusal);
    if (!admission.refusals.empty() && admission.allowing.empty()) return fmt::print("refused\n");
    const auto dashes = std::find(words.begin() + 1, words.end(), "--");
    const Placement placement =
        !knows_options ? Placement()
                       : place_job({.profile = admission.name,
                                    .partitions = admission.allowing,
                                    .with_own_rules = with_own_rules,
                                    .options = {script::options_in(Strings(words.begin() + 1, dashes), 0)},
                                    .command = dashes == words.end() ? std::nullopt
                                                                     : std::optional(Strings(dashes + 1, words.end())),
                                    .environment = invocation.environment,
                                    .is_batch = is_batch},
                                   admission.config);
    if (!admission.refusals.empty() && !placement.is_refused) {
        tell(fmt::format("the job is submitted only to {}", join(admission.allowing, ", ")));
        fmt::print("partitions {}\n", join(admission.allowing, ","));
    }
    if (!placement.message.empty()) tell(placement.message);
    if (placement.is_refused) return fmt::print("refused\n");
    if (!placement.partitions.empty()) fmt::print("partitions {}\n", placement.partitions);
    if (!placement.exclude.empty()) fmt::print("exclude {}\n", placement.exclude);
}

}  // namespace

void add_admit(CLI::App& app, Invocation& invocation) {
    CLI::App& command = *app.add_subcommand("admit")->group("");
    add_partition_option(command, invocation);
    command.add_flag("--options-unknown");
    command.add_flag("--no-batch");
    command.callback(
        [&] { admit(invocation, command.count("--options-unknown") == 0, command.count("--no-batch") == 0); });
}

}  // namespace gpuenv::cli
