// Routes Slurm's callbacks to the code for each context, and lets no exception back into Slurm.
#include "hooks.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/message.hpp"
#include "client.hpp"
#include "config/catalog.hpp"
#include "slurm/plugstack.hpp"
#include "task.hpp"

namespace gpuenv::spank {
namespace {

constexpr const char* option_help =
    "Start the job in a GPU software profile, or in your own from ./FILE.json. \"list\" shows the profiles, "
    "\"auto\" chooses one for your Python, and \"none\" applies no profile.";

Settings own_settings;
Step own_step;

bool in_client() {
    return gpuenv_in_srun() || gpuenv_in_allocator();
}

/// Slurm drains the node if a callback fails in slurmstepd, so only a client may report a failure.
template <typename Work>
void guarded(Work work) noexcept {
    try {
        work();
    } catch (const std::exception& error) {
        if (!in_client()) return gpuenv_log_error(error.what());
        tell(error.what());
        _exit(1);  // Under `optional`, Slurm would ignore an error and submit the job.
    }
}

void read_arguments(int argc, char** argv) {
    for (const std::string_view argument : std::vector<std::string_view>(argv, argv + argc)) {
        if (const auto config = config_in_argument(argument)) {
            own_settings.config = *config;
        } else {
            gpuenv_log_error(
                fmt::format("plugstack.conf: ignoring {}; the only argument is config=/absolute/path", quote(argument))
                    .c_str());
        }
    }
}

void prepare_step(gpuenv_spank* spank) {
    own_step.patch.emplace();
    try {
        own_step.recorder = new Recorder(spank, own_settings.config);
    } catch (const std::exception& error) {
        gpuenv_log_info(error.what());
    }
}

}  // namespace
}  // namespace gpuenv::spank

using namespace gpuenv::spank;

// For `gpuenv validate --node`. An upgrade does not replace a plugin that the site has built.
extern "C" const char plugin_gpuenv_version[] = GPUENV_VERSION;  // NOLINT(modernize-avoid-c-arrays)

void gpuenv_init(gpuenv_spank* spank, int argc, char** argv) {
    guarded([&] {
        gpuenv_register_option(spank, option_help);
        read_arguments(argc, argv);
        if (!in_client()) return;
        forget_inherited_option();
        start_reading_config(own_settings);
        if (gpuenv_in_allocator() && asks_only_for_list()) list_and_exit(own_settings);
    });
}

bool gpuenv_take_option(const char* argument) {
    if (is_client("scrontab")) {
        // It takes the option and never sends it on.
        gpuenv::tell(
            "scrontab cannot pass --gpuenv to a job; start the entry's command with `gpuenv run NAME --` instead");
        return false;
    }
    guarded([&] {
        own_settings.option = argument == nullptr ? "" : argument;
        // Now, because a client that has no command to run exits before the next callback.
        if (in_client() && gpuenv::is_list(*own_settings.option)) list_and_exit(own_settings);
    });
    return true;
}

void gpuenv_after_options(gpuenv_spank* spank) {
    guarded([&] {
        if (in_client()) check_and_pass_on(spank, own_settings);
        if (gpuenv_in_slurmstepd() && !gpuenv_is_extern_step(spank)) prepare_step(spank);
    });
}

void gpuenv_before_task() {
    own_step.place.emplace();
    if (own_step.recorder != nullptr) own_step.recorder->enter_task();
}

void gpuenv_start_task(gpuenv_spank* spank) {
    try {
        if (start_task(spank, own_settings, own_step)) return;
    } catch (const std::exception& error) {
        gpuenv::tell(error.what());
    }
    _exit(1);  // Unlike an error return, this also fails the job under `optional`, and adds no noise.
}

void gpuenv_after_task(gpuenv_spank* spank) {
    if (own_step.recorder != nullptr) own_step.recorder->note_task_exit(gpuenv_task_status(spank));
}
