#include <fmt/format.h>

#include "base/error.hpp"
#include "base/install_tree.hpp"
#include "container/runtimes/plugin_libraries.hpp"
#include "env/active_profile.hpp"
#include "env/search_paths.hpp"
#include "setup/node_check.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::setup {
namespace {

/// enroot is a script, which has its directory of settings written into it.
Path enroot_hooks_directory(const Environment& environment) {
    const auto enroot = find_program("enroot", environment);
    const std::string script = enroot ? read_if_possible(*enroot) : "";
    for (const std::string& text : split(script, '\n')) {
        const Strings line = words(text, "\"");
        if (line.size() == 3 && line[1] == "ENROOT_SYSCONF_PATH") return Path(line[2]) / "hooks.d";
    }
    return "/etc/enroot/hooks.d";
}

}  // namespace

Value net_plugin_trouble(const Environment& under_profile) try {
    const auto active = read_active_profile(under_profile);
    if (active && !active->net_plugin.empty())
        container::plugin_libraries(active->net_plugin, text_of(under_profile, "LD_LIBRARY_PATH"));
    return std::nullopt;
} catch (const Error& error) {
    return fmt::format("NCCL's network plugin cannot load: {}; add that library's module or directory to the profile",
                       error.what());
}

void check_pyxis(const SlurmSite& slurm, const Environment& environment, NodeReport& report) {
    const Strings lines = read_slurm_lines(plugstack_file(slurm));
    const auto line_of = [&](const Path& plugin) {
        return find_first(lines, [&](const std::string& text) {
            const Strings line = words(text);
            return line.size() > 1 && Path(line[1]).filename() == plugin.filename();
        });
    };
    const std::string* pyxis = line_of("spank_pyxis.so");
    const std::string* own = line_of(install_tree().plugin);
    if (pyxis == nullptr || own == nullptr || !report.offers_to_containers) return;
    if (pyxis < own) {
        report.problems.push_back(
            fmt::format("{}: pyxis is listed before gpuenv, so its containers get no network plugin or NCCL from a "
                        "profile; move the line \"{}\" "
                        "above the line \"{}\", or above the include that leads to it",
                        plugstack_file(slurm).native(), trimmed(*own), trimmed(*pyxis)));
    }
    const Path hooks = enroot_hooks_directory(environment);
    if (!has_any(matching_entries(hooks, "*.sh"),
                 [](const Path& hook) { return is_program(hook) && mentions(read_if_possible(hook), "gpuenv"); })) {
        report.problems.push_back(fmt::format(
            "enroot has no hook for gpuenv, so the containers of pyxis get no network plugin or NCCL from "
            "a profile; run: ln -s {} {}",
            shell_word(install_tree().enroot_hook.native()), shell_word((hooks / "60-gpuenv.sh").native())));
    }
}

}  // namespace gpuenv::setup
