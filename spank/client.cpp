#include "client.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"
#include "hooks.h"
#include "rules/catalog.hpp"
#include "rules/choice.hpp"
#include "rules/listing.hpp"
#include "stack/config_files.hpp"

namespace gpuenv::spank {
namespace {

/// Slurm calls back once for each component of a heterogeneous job, but sends one value for them all.
void check_components_agree(const std::string& name) {
    static const std::string first = name;
    if (name != first) {
        refuse(R"(a heterogeneous job takes one profile, not "{}" and "{}"; name one, or leave each component to its )"
               "partition's default",
               first, name);
    }
}

}  // namespace

void forget_inherited_option() {
    if (std::getenv(carrier_variable) == nullptr) return;
    unsetenv("SLURM_SPANK__SLURM_SPANK_OPTION_gpuenv_gpuenv");
    unsetenv("_SLURM_SPANK_OPTION_gpuenv_gpuenv");
}

void list_and_exit(const Settings& settings) {
    fmt::print("{}", format_listing(list_profiles(load_config(settings.config), "")));
    _exit(std::fflush(stdout) == 0 ? 0 : 1);
}

bool asks_only_for_list() {
    Strings arguments = split(read_if_possible("/proc/self/cmdline"), '\0');
    std::erase(arguments, "");
    return arguments.size() > 1 && lowercase(join({arguments.begin() + 1, arguments.end()}, "=")) == "--gpuenv=list";
}

void check_and_hand_on(const Settings& settings) {
    const Environment environment = read_environment(environ);
    if (const Value name = name_given(settings.option, environment)) {
        if (is_list(*name)) list_and_exit(settings);  // From the variable.
        const std::string canonical =
            lowercase(is_none(*name) || is_auto(*name) ? *name : known_name_in(settings.config, *name));
        if (settings.option) check_components_agree(canonical);
    }
    const bool starts_job = spank_context() == S_CTX_ALLOCATOR || !environment.contains("SLURM_JOB_ID");
    for (const auto& [name, value] : hand_on(settings.option, environment, starts_job)) {
        if ((value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str())) != 0) {
            fail("cannot set {}: {}", name, errno_text());
        }
    }
}

}  // namespace gpuenv::spank
