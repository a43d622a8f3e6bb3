#include "switching.hpp"

#include "base/message.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "doctor/auto_choice.hpp"
#include "env/undo_record.hpp"
#include "profile/choice.hpp"
#include "profile/kept_profile.hpp"
#include "profile/python_env.hpp"
#include "profile/saved_profile.hpp"
#include "target.hpp"

namespace gpuenv::cli {
namespace {

Activation activation_for(const Request& request, const Invocation& invocation) {
    const Environment& now = invocation.environment;
    if (is_none(request.name)) return deactivate(now);
    if (auto kept = keep_profile(request, std::filesystem::absolute(invocation.config_path()), now)) return *kept;
    return activate_any(config_with_profile(invocation.config_path(), request.name, request.partition, now), request,
                        now);
}

}  // namespace

Activation activate_any(const Config& config, Request request, const Environment& job) {
    if (!is_auto(request.name)) return activate(config, request, job);

    // A repair keeps the job's choice, unless the script has moved to another Python since.
    request.chosen_by = ChosenBy::automatic;
    const auto had = own_record(job, request.partition);
    if (had && had->chosen_for == active_python(job).value_or("none")) {
        request.name = had->profile;
        return activate(config, request, job);
    }
    const Environment bare = bare_environment(job);
    const doctor::Choice choice =
        doctor::choose_profile({config, request.partition, bare, local_target(config, request.partition, bare)});
    request.name = choice.profile.value_or("");
    Activation activation = choice.profile ? activate(config, request, job) : deactivate(job);
    activation.notices.insert(activation.notices.begin(), {Notice::Kind::about_job, choice.reason});
    return activation;
}

Patch switch_to(const Request& request, const Invocation& invocation) {
    const Environment& now = invocation.environment;
    const Activation activation = activation_for(request, invocation);
    for (const std::string& line : lines_to_tell(activation.notices, now)) tell(line);

    // A change of profile also holds for the steps that start from here.
    Environment wanted = patched(now, activation.patch);
    const Value profile = lookup(wanted, "GPUENV_PROFILE");
    if (profile != lookup(now, "GPUENV_PROFILE") && request.chosen_by != ChosenBy::partition_default) {
        assign(wanted, carrier_variable, !profile && now.contains("SLURM_JOB_ID") ? no_profile : profile);
    }
    return difference(now, wanted);
}

}  // namespace gpuenv::cli
