// For cli_filter.lua: `gpuenv admit [--partition A,B] -- NAME`. It prints "refused" if none of the partitions allows
// the profile, or "partitions A" if only some do, and says why on standard error. Otherwise it prints nothing.

#include "base/message.hpp"
#include "command.hpp"
#include "launch/admission.hpp"

namespace gpuenv::cli {
namespace {

void admit(const Invocation& invocation) {
    if (invocation.after_dashes.size() != 1)
        refuse("`gpuenv admit` is for cli_filter.lua; use `gpuenv list --partition`");
    const auto [allowing, refusals] =
        admit_profile(invocation.after_dashes.front(), split(invocation.partition, ','), invocation.environment);
    if (refusals.empty()) return;
    for (const std::string& refusal : refusals) tell(refusal);
    if (!allowing.empty()) tell(fmt::format("the job is submitted only to {}", join(allowing, ", ")));
    fmt::print("{}\n", allowing.empty() ? "refused" : "partitions " + join(allowing, ","));
}

}  // namespace

void add_admit(CLI::App& app, Invocation& invocation) {
    CLI::App& command = *app.add_subcommand("admit")->group("");
    add_partition_option(command, invocation);
    command.callback([&] { admit(invocation); });
}

}  // namespace gpuenv::cli
