#include "profile/modules/modules.hpp"

namespace gpuenv {
namespace {

// Login scripts that have nothing to do with modules are not run. They may print quotas or create keys.
constexpr std::string_view login_script = R"sh(
for gpuenv_file in /etc/profile.d/*.sh; do
    if [[ -r $gpuenv_file && $(<"$gpuenv_file") == *[Mm]odule* ]]; then . "$gpuenv_file"; fi
done
for gpuenv_file in "${gpuenv_arguments[@]}"; do . "$gpuenv_file"; done
if [[ -n $GPUENV_AUTOMATIC && -z ${LOADEDMODULES-} ]]; then
    export MODULEPATH=$GPUENV_MODULEPATH
    set -f
    for gpuenv_name in $GPUENV_AUTOMATIC; do module load "$gpuenv_name"; done
fi
)sh";

/// A login script that hangs must not stop the job, so it does not use up the time for the profile's modules.
constexpr Seconds login_timeout{10};

/// Lmod has a list for `module reset`. Environment Modules keeps the commands that made its first state.
Strings declared_automatic(const Environment& job) {
    Strings modules = words(text_of(job, "LMOD_SYSTEM_DEFAULT_MODULES"), ":,");
    for (const std::string& command : entries_of(job, "__MODULES_LMINIT")) {
        const Strings parts = words(command);
        if (parts.size() < 3 || parts[1] != "load") continue;
        std::copy_if(parts.begin() + 2, parts.end(), std::back_inserter(modules),
                     [](const std::string& word) { return !word.starts_with('-'); });
    }
    return modules;
}

}  // namespace

Environment site_login_environment(const Strings& inits, const Environment& job) try {
    // A saved collection in the user's home is the user's choice.
    const Environment login{{"HOME", "/nonexistent"},
                            {"USER", text_of(job, "USER")},
                            {"GPUENV_AUTOMATIC", join(declared_automatic(job), " ")},
                            {"GPUENV_MODULEPATH", text_of(job, "MODULEPATH")}};
    return patched({}, Shell(login_timeout).effects_of(login_script, inits, login, "the site's login scripts").patch);
} catch (const Error&) {
    return {};
}

}  // namespace gpuenv
