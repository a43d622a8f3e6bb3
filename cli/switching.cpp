#include "switching.hpp"

#include "base/message.hpp"
#include "doctor/auto_choice.hpp"
#include "rules/catalog.hpp"
#include "rules/choice.hpp"
#include "rules/undo_record.hpp"
#include "stack/python_env.hpp"
#include "target.hpp"

namespace gpuenv::cli {

Activation activate_any(const Config& config, Request request, const Environment& job) {
    if (is_none(request.name)) return deactivate(job);
    if (!is_auto(request.name)) return activate(config, request, job);

    // A later step keeps the job's choice, unless the script has moved to another Python since.
    const auto had = own_record(job, request.partition);
    if (had && !had->chosen_for.empty() && had->chosen_for == active_python(job).value_or("none")) {
        request.name = had->profile;
        return activate(config, request, job);
    }
    const Environment bare = bare_environment(job);
    const doctor::Choice choice =
        doctor::choose_profile({config, request.partition, bare, local_target(config, request.partition, bare)});
    request.name = choice.profile.value_or("");
    request.is_automatic = true;
    Activation activation = choice.profile ? activate(config, request, job) : deactivate(job);
    activation.notices.insert(activation.notices.begin(), choice.reason);
    return activation;
}

Patch switch_to(const Request& request, const Invocation& invocation) {
    const Environment& now = invocation.environment;
    const Activation activation = activate_any(is_none(request.name) ? Config() : invocation.config(), request, now);
    for (const std::string& notice : activation.notices) tell(notice);

    // A change of profile also holds for the steps that start from here.
    Environment wanted = patched(now, activation.patch);
    const Value profile = lookup(wanted, "GPUENV_PROFILE");
    if (profile != lookup(now, "GPUENV_PROFILE")) {
        assign(wanted, carrier_variable, !profile && now.contains("SLURM_JOB_ID") ? no_profile : profile);
    }
    return difference(now, wanted);
}

}  // namespace gpuenv::cli
