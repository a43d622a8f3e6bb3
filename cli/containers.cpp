// What runs at a container's start, and is not for people:
//   apptainer ARGUMENTS...                     the link on PATH
//   gpuenv runtime FILE -- ARGUMENTS...        from the preload library, in place of the runtime in FILE
//   gpuenv enroot-hook
//   gpuenv net-plugin -- FILE LD_LIBRARY_PATH  prints why NCCL's network plugin cannot load
#include <fstream>

#include "command.hpp"
#include "container/runtimes/plugin_libraries.hpp"
#include "container/runtimes/runtimes.hpp"
#include "env/variables.h"
#include "profile/runtime_links.hpp"
#include "record/step_memory.hpp"

namespace gpuenv::cli {
namespace {

[[noreturn]] void start_runtime(const Path& runtime, const Strings& arguments, const Environment& job) {
    const container::RuntimeStart start = container::start_for_apptainer(runtime, arguments, job);
    if (!start.image.empty()) note_image(text_of(job, notes_variable), start.image);
    replace_process(runtime, start.arguments, start.environment);
}

void append_to(const Path& file, const std::string& lines) {
    if (!(std::ofstream(file, std::ios::app) << lines << std::flush))
        fail("cannot write enroot's file {}", quote(file.native()));
}

void serve_enroot(const Environment& hook) {
    // enroot keeps its files in a tmpfs that only this container has.
    const Path preload_list = text_of(hook, "ENROOT_MOUNTS") + ".gpuenv-preload";
    const container::EnrootLines lines = container::lines_for_enroot(hook, preload_list);
    if (!lines.preloads.empty()) replace_file(preload_list, lines.preloads);
    append_to(text_of(hook, "ENROOT_MOUNTS"), lines.mounts);
    append_to(text_of(hook, "ENROOT_ENVIRON"), lines.variables);
}

void check_net_plugin(Invocation& invocation) try {
    container::plugin_libraries(invocation.after_dashes.at(0), invocation.after_dashes.at(1));
} catch (const Error& error) {
    fmt::print("{}", error.what());
    invocation.status = Exit::problem;
}

}  // namespace

void stand_in_for_runtime(const Strings& arguments, const Environment& job) {
    const std::string name = Path(arguments.front()).filename();
    const auto runtime = runtime_behind_link(name, job);
    if (!runtime) fail("{} is not on PATH on this node; load its module, or tell the admin", name);
    start_runtime(*runtime, arguments, job);
}

void add_container_commands(CLI::App& app, Invocation& invocation) {
    CLI::App& runtime = *app.add_subcommand("runtime")->group("");
    runtime.add_option("FILE", invocation.name)->required();
    runtime.callback([&] { start_runtime(invocation.name, invocation.after_dashes, invocation.environment); });
    app.add_subcommand("enroot-hook")->group("")->callback([&] { serve_enroot(invocation.environment); });
    app.add_subcommand("net-plugin")->group("")->callback([&] { check_net_plugin(invocation); });
}

}  // namespace gpuenv::cli
