#include "client.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "base/message.hpp"
#include "base/random.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "config/listing.hpp"
#include "env/variables.h"
#include "launch/submission.hpp"
#include "launch/which_profile.hpp"
#include "record/joining.hpp"
#include "record/srun_call.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::spank {
namespace {

std::optional<ConfigReading> reading;

ConfigReading& site_config(const Settings& settings) {
    return reading ? *reading : reading.emplace(settings.config);
}

bool starts_job() {
    return gpuenv_in_allocator() || std::getenv("SLURM_JOB_ID") == nullptr;
}

Strings own_command_line() {
    return split(read_if_possible("/proc/self/cmdline"), '\0');
}

/// Slurm has just read them with getopt, which stops at the command. For a heterogeneous job, these are the first
/// component's.
const Strings& srun_options() {
    static const Strings options = [] {
        Strings words = own_command_line();
        words.resize(std::min(words.size(), static_cast<std::size_t>(std::max(optind, 0))));
        return words;
    }();
    return options;
}

/// Slurm calls back once for each component of a heterogeneous job, but sends one value for them all.
void check_components_agree(const std::string& name) {
    static const std::string first = name;
    if (name != first) {
        refuse(
            R"(a heterogeneous job can name only one profile, not "{}" and "{}"; name one, or let each component use its )"
            "partition's default",
            first, name);
    }
}

/// sbatch has fixed the script's environment before it reads the options of a second component.
void check_option_reaches_script(const Settings& settings) {
    static const bool first_has_option = settings.option.has_value();
    if (settings.option && !first_has_option)
        refuse("sbatch takes a heterogeneous job's profile only from its first component; move --gpuenv there");
}

/// Only for a step whose command line names gpuenv, since any other must stay untouched.
Patch key_for_step(const Environment& environment) {
    const auto names_gpuenv = [](const std::string& word) {
        return mentions(word, "gpuenv") && !word.starts_with("--gpuenv");
    };
    if (!has_any(own_command_line(), names_gpuenv) || SlurmSite(environment).uses_munge()) return {};
    return {{step_key_variable, random_token()}};
}

void send_copies(gpuenv_spank* spank, const Patch& patch) {
    for (const auto& [name, value] : copies_to_send(patch, read_environment(environ))) {
        const char* refusal = gpuenv_send_variable(spank, name.c_str(), value.c_str());
        if (refusal != nullptr) fail("Slurm cannot send {} with the job: {}; tell the admin", name, refusal);
    }
}

}  // namespace

bool is_client(std::string_view program) {
    return program_invocation_short_name == program;
}

void start_reading_config(const Settings& settings) {
    if (starts_job() && !is_client("scrontab")) site_config(settings);
}

void forget_inherited_option() {
    if (std::getenv(profile_name_variable) == nullptr) return;
    unsetenv("SLURM_SPANK__SLURM_SPANK_OPTION_gpuenv_gpuenv");
    unsetenv("_SLURM_SPANK_OPTION_gpuenv_gpuenv");
}

void list_and_exit(const Settings& settings) {
    const Config config = site_config(settings).config();
    if (const Value warning = broken_rules_warning(config)) tell(*warning);
    fmt::print("{}", format_listing(list_profiles(config, "")));
    _exit(std::fflush(stdout) == 0 ? 0 : 1);
}

bool asks_only_for_list() {
    Strings arguments = own_command_line();
    std::erase(arguments, "");
    return arguments.size() > 1 && lowercase(join({arguments.begin() + 1, arguments.end()}, "=")) == "--gpuenv=list";
}

void check_and_pass_on(gpuenv_spank* spank, const Settings& settings) {
    Submission submission{.config_file = settings.config,
                          .read_config = [&](Seconds timeout) { return site_config(settings).config(timeout); },
                          .option = settings.option,
                          .environment = read_environment(environ),
                          .starts_job = starts_job(),
                          .is_salloc = is_client("salloc")};
    Patch patch = project_from_node(submission);
    submission.environment = patched(std::move(submission.environment), patch);
    add_patch(patch, freeze_project(submission));
    if (const Value asked = name_given(submission.option, submission.environment)) {
        if (is_list(*asked)) list_and_exit(settings);  // From the variable.
        const std::string own_name = checked_name(*asked, submission);
        if (settings.option) check_components_agree(lowercase(own_name));
    }
    add_patch(patch, patch_for_submission(submission));
    if (gpuenv_in_srun()) {
        add_patch(patch, patch_for_srun(srun_options(), submission));
        add_patch(patch, key_for_step(submission.environment));
    }
    reading.reset();
    for (const auto& [name, value] : patch) {
        if ((value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str())) != 0) {
            fail("cannot set {}: {}", name, errno_text());
        }
    }
    if (!gpuenv_in_allocator() || submission.is_salloc) return;
    check_option_reaches_script(settings);
    send_copies(spank, patch);
}

}  // namespace gpuenv::spank
