#include "profile/after_module.hpp"

#include <fmt/format.h>

#include "env/undo.hpp"
#include "profile/modules.hpp"
#include "profile/toolchain.hpp"

namespace gpuenv {
namespace {

std::optional<Toolkit> toolkit_now(const UndoRecord& record, const Environment& bare) {
    if (auto other = toolkit_since(record.bare_home, record.bare_nvcc, bare)) return other;
    if (nvcc_outside_python(bare) != record.bare_nvcc) return std::nullopt;
    // A module that put no nvcc on PATH has shown itself only in CUDA_HOME.
    const bool has_lost_home = !record.bare_home.empty() && !bare.contains("CUDA_HOME") &&
                               !same_file(record.bare_nvcc, Path(record.toolkit) / "bin/nvcc");
    return has_lost_home ? std::nullopt : find_toolkit(record.toolkit);
}

}  // namespace

void prepare_to_follow(const Environment& environment, UndoRecord& record) {
    record.all_loaded = text_of(environment, "LOADEDMODULES");
    if (record.toolkit.empty()) return;
    const Environment bare = undo(record.toolkit_changes, environment);
    record.bare_nvcc = nvcc_outside_python(bare);
    record.bare_home = text_of(bare, "CUDA_HOME");
}

void follow_toolkit(UndoRecord& record, Environment& environment) {
    if (record.toolkit.empty()) return;
    const Environment bare = undo(record.toolkit_changes, environment);
    const auto toolkit = toolkit_now(record, bare);
    const std::string root = toolkit ? toolkit->root.native() : "none";
    if (root == (record.followed.empty() ? record.toolkit : record.followed)) return;

    Environment given = bare;
    std::erase_if(given, [&](const auto& variable) { return lookup(environment, variable.first) != variable.second; });
    EnvBuilder builder(bare);
    if (toolkit) point_at_toolkit(*toolkit, given, builder);
    environment = builder.now();
    record.toolkit_changes = changes_between(bare, environment);
    record.followed = root;
    write_record(record, environment);
}

Value purge_notice(const UndoRecord& record, const Strings& arguments, const std::string& loaded_before,
                   const Environment& environment) {
    const Strings purges{"purge", "reset", "restore", "r", "clear"};
    const auto* verb = find_first(arguments, [&](const std::string& word) { return contains(purges, word); });
    Strings lost = modules_lost(record, entries_of(environment, "LOADEDMODULES"));
    std::erase_if(lost, [&](const std::string& module) { return !contains(split(loaded_before, ':'), module); });
    if (verb == nullptr || lost.empty()) return std::nullopt;
    return fmt::format(
        R"sh(`module {}` unloaded the modules of profile "{}" ({}); to get them back, run: eval "$(gpuenv env)")sh",
        *verb, record.profile, excerpt(join(lost, " "), 200));
}

}  // namespace gpuenv
