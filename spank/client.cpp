#include "client.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "config/config_reader.hpp"
#include "config/listing.hpp"
#include "hooks.h"
#include "profile/choice.hpp"
#include "profile/default_table.hpp"
#include "profile/saved_profile.hpp"

namespace gpuenv::spank {
namespace {

std::optional<ConfigReading> reading;

ConfigReading& site_config(const Settings& settings) {
    return reading ? *reading : reading.emplace(settings.config);
}

bool starts_job() {
    return spank_context() == S_CTX_ALLOCATOR || std::getenv("SLURM_JOB_ID") == nullptr;
}

/// Slurm calls back once for each component of a heterogeneous job, but sends one value for them all.
void check_components_agree(const std::string& name) {
    static const std::string first = name;
    if (name != first) {
        refuse(R"(a heterogeneous job takes one profile, not "{}" and "{}"; name one, or leave each component to its )"
               "partition's default",
               first, name);
    }
}

/// A job that names no profile must not fail here, and should not wait long: its node will report the trouble.
Value default_table_of(const Settings& settings) try {
    return default_table(site_config(settings).config(Seconds(1)));
} catch (const ConfigError&) {
    return std::nullopt;
}

bool names_a_profile(const std::string& name) {
    return !is_none(name) && !is_auto(name);
}

/// The profile's own name. A step that keeps its job's profile needs nothing from the config.
std::string checked_name(const std::string& name, const Settings& settings, const Environment& enclosing_job) {
    if (!names_a_profile(name)) return name;
    const std::string partition = partition_in_effect(enclosing_job);
    const auto record = own_record(enclosing_job, partition);
    if (record && names_profile_of(*record, name, settings.config)) return record->profile;
    const auto saved = saved_config(enclosing_job, name, partition);
    return known_name(saved ? *saved : site_config(settings).config(), name);
}

}  // namespace

bool is_client(std::string_view program) {
    return program_invocation_short_name == program;
}

void start_reading_config(const Settings& settings) {
    if (starts_job() && !is_client("scrontab")) site_config(settings);
}

void forget_inherited_option() {
    if (std::getenv(carrier_variable) == nullptr) return;
    unsetenv("SLURM_SPANK__SLURM_SPANK_OPTION_gpuenv_gpuenv");
    unsetenv("_SLURM_SPANK_OPTION_gpuenv_gpuenv");
}

void list_and_exit(const Settings& settings) {
    fmt::print("{}", format_listing(list_profiles(site_config(settings).config(), "")));
    _exit(std::fflush(stdout) == 0 ? 0 : 1);
}

bool asks_only_for_list() {
    Strings arguments = split(read_if_possible("/proc/self/cmdline"), '\0');
    std::erase(arguments, "");
    return arguments.size() > 1 && lowercase(join({arguments.begin() + 1, arguments.end()}, "=")) == "--gpuenv=list";
}

void check_and_hand_on(const Settings& settings) {
    const Environment environment = read_environment(environ);
    const Environment enclosing_job = starts_job() ? Environment() : environment;
    const Value asked = name_given(settings.option, environment);
    if (asked) {
        if (is_list(*asked)) list_and_exit(settings);  // From the variable.
        const std::string canonical = checked_name(*asked, settings, enclosing_job);
        if (settings.option) check_components_agree(lowercase(canonical));
    }
    Patch patch = hand_on(settings.option, environment, starts_job());
    // salloc starts no task, so it has to save the profile itself, and nothing would take the table out again.
    const bool is_salloc = is_client("salloc");
    if (starts_job()) {
        patch[saved_profile_variable] = is_salloc && asked && names_a_profile(*asked)
                                            ? save_profile_for_any_partition(site_config(settings).config(), *asked)
                                            : Value();
    }
    const bool has_profile = asked || has_record(enclosing_job) || enclosing_job.contains(saved_profile_variable);
    patch[default_table_variable] = has_profile || is_salloc ? Value() : default_table_of(settings);
    reading.reset();
    for (const auto& [name, value] : patch) {
        if ((value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str())) != 0) {
            fail("cannot set {}: {}", name, errno_text());
        }
    }
}

}  // namespace gpuenv::spank
