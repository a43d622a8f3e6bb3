#include "stack/shell.hpp"

#include "base/error.hpp"
#include "base/subprocess.hpp"
#include "stack/search_paths.hpp"

namespace gpuenv {
namespace {

using namespace std::string_view_literals;

// Two snapshots, each closed by an empty entry, so that what bash itself changes cancels out. Everything that the
// script prints goes to standard error, and it runs without the snapshots' descriptor.
constexpr std::string_view shell_frame = R"(
gpuenv_arguments=("$@")
set --
gpuenv_snapshot() {{ /usr/bin/env -0 && builtin printf '\0'; }}
gpuenv_snapshot || exit
{{
{}
}} >&2
gpuenv_snapshot
)";

}  // namespace

Patch Shell::changes_from(std::string_view script, const Strings& arguments, Environment environment,
                          const std::string& action) const {
    // The script runs without these, and they stay as the job has them. Most would make bash behave differently for
    // different users; the last would make a script that reads /etc/profile start gpuenv again.
    Strings ignored{"_", "PWD", "OLDPWD", "SHLVL"};
    for (const char* name : {"BASH_ENV", "SHELLOPTS", "BASHOPTS", "POSIXLY_CORRECT", "GPUENV_PROFILE"}) {
        if (environment.erase(name) > 0) ignored.emplace_back(name);
    }
    environment.emplace("PATH", fallback_path);

    Strings command{"/bin/bash", "--noprofile", "--norc", "-c", fmt::format(shell_frame, script), "gpuenv"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    const Outcome outcome = run({command, to_entries(environment), timeout_ - watch_.elapsed()});
    if (outcome.end == Outcome::End::timed_out) {
        fail("{} timed out after {:g} s; try again, or ask the admin to raise modules.timeout_s", action,
             timeout_.count());
    }

    const std::string_view snapshots = outcome.output;
    const std::size_t middle = snapshots.find("\0\0"sv);
    if (!outcome.succeeded() || !snapshots.ends_with("\0\0"sv) || middle + 2 == snapshots.size()) {
        const std::string said = excerpt(outcome.errors, 400);
        fail("{} failed ({}); fix that, or choose another profile", action,
             said.empty() ? "the shell " + outcome.describe() : said);
    }
    Patch patch =
        difference(parse_environment(snapshots.substr(0, middle)), parse_environment(snapshots.substr(middle)));
    for (const std::string& name : ignored) patch.erase(name);
    return patch;
}

}  // namespace gpuenv
