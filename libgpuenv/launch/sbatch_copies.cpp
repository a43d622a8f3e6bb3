#include "launch/sbatch_copies.hpp"

#include <array>

#include "base/error.hpp"
#include "env/variables.h"

namespace gpuenv {
namespace {

const std::array copied_variables{asked_profile_variable, profile_name_variable, frozen_project_variable,
                                  saved_profile_variable, default_table_variable};

// The prolog gets the copies too. It could not be started with a variable of 128 KiB, and Slurm would drain the node.
constexpr std::size_t copy_size_limit = 120'000;

}  // namespace

Environment copies_to_send(const Patch& patch, const Environment& environment) {
    Environment copies;
    // A job that has nothing to do with gpuenv gets no copies.
    if (!environment.contains(profile_name_variable) && !environment.contains(default_table_variable)) return copies;
    for (const char* name : copied_variables) {
        if (!environment.contains(name) && !patch.contains(name)) continue;
        copies[name] = text_of(environment, name);
        if (copies[name].size() > copy_size_limit) refuse("{} is too long; unset it, and submit the job again", name);
    }
    // This one is the user's, who decides whether it is exported. Only its loss to the option has to arrive.
    if (environment.contains(asked_profile_variable)) copies.erase(asked_profile_variable);
    return copies;
}

Patch restore_copies(const Environment& job) {
    Patch patch;
    for (const char* name : copied_variables) {
        const std::string copy = std::string("SLURM_SPANK_") + name;
        const Value value = lookup(job, copy);
        if (!value) continue;
        patch[copy] = std::nullopt;
        patch[name] = value->empty() ? Value() : value;
    }
    return patch;
}

}  // namespace gpuenv
