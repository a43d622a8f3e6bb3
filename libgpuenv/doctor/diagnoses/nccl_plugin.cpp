// A network plugin that NCCL does not find, cannot load, or has no interface version in common with.
#include <fmt/format.h>

#include "doctor/diagnoses/nccl_network.hpp"

namespace gpuenv::doctor {
namespace {

/// These come with a network card's driver, so a login node may be without them where the GPU nodes have them.
bool is_fabric_driver_library(const std::string& name) {
    constexpr std::array stems{"libcxi.",  "libefa.",  "libgdrapi.", "libibumad.", "libibverbs.",
                               "libmlx5.", "libpsm2.", "librdmacm.", "libxpmem."};
    return starts_with_any(name, stems);
}

class PluginDiagnosis {
public:
    PluginDiagnosis(const NcclProcess& process, const GpuTarget& target, Findings& findings)
        : process_(process),
          target_(target),
          findings_(findings),
          network_(process.network),
          wanted_(process.wanted_plugin) {}

    void run() {
        if (is_built_in_network(network_.value().c_str())) return;
        const PluginOutcome& plugin = process_.plugin;
        switch (plugin.kind) {
            case PluginOutcome::Kind::not_wanted:
                return report_turned_off();
            case PluginOutcome::Kind::not_found:
                return report_not_found(plugin);
            case PluginOutcome::Kind::not_loadable:
                return report_not_loadable(plugin);
            case PluginOutcome::Kind::wrong_version:
                return report_wrong_version(plugin);
            case PluginOutcome::Kind::usable:
                if (process_.known == 0 && !plugin.opened.libraries.empty())
                    skip("the version of NCCL's network plugin is not checked, because " + process_.nccl->shown() +
                             " does not tell which versions it supports",
                         "");
        }
    }

private:
    [[nodiscard]] bool is_required() const { return !network_.value().empty(); }

    [[nodiscard]] std::string consequence() const {
        if (is_required()) return fmt::format("NCCL will fail to start, because of {}", network_.shown());
        const bool has_no_rdma = !target_.gpu_name.empty() && !active_rdma_ports().has_any;
        return has_no_rdma ? "NCCL will fall back to TCP sockets between nodes"
                           : "NCCL will fall back to TCP sockets, unless it can use InfiniBand or RoCE by itself";
    }

    void report(const Cause& cause, const char* id, const std::string& problem, const std::string& fix) {
        findings_.add(cause, {.id = id,
                              .severity = is_required() ? Severity::error : Severity::warning,
                              .message = fmt::format("{}. {}", problem, consequence()),
                              .fix = fix,
                              .is_about_network = true});
    }

    void skip(const std::string& message, const std::string& fix) {
        findings_.add({Cause::Kind::nccl_setting, wanted_.name}, {"skipped", Severity::note, message, fix});
    }

    void report_turned_off() {
        if (!is_required()) return;
        report({Cause::Kind::nccl_setting, wanted_.name}, "nccl-plugin-missing",
               wanted_.shown() + " turns NCCL's network plugin off", wanted_.how_to_remove());
    }

    [[nodiscard]] std::string how_to_find(const PluginOutcome& plugin) const {
        if (wanted_.value().ends_with('\r') && !wanted_.file().empty())
            return fmt::format("sed -i 's/\\r$//' {}  # it has Windows line ends", shell_word(wanted_.file()));
        // Every release takes a suffix, and only some take a path, a file name or a list.
        const Strings entries = words(wanted_.value(), ",");
        const Path first = entries.empty() ? "" : entries.front();
        const std::string stem = first.stem();
        if (plugin.name == "libnccl-net-" + wanted_.value() + ".so" && stem.starts_with("libnccl-net-")) {
            const std::string suffix = shell_word(stem.substr(std::string_view("libnccl-net-").size()));
            if (!first.has_parent_path()) return "export NCCL_NET_PLUGIN=" + suffix;
            return fmt::format("export NCCL_NET_PLUGIN={} LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
                               suffix, shell_word(first.parent_path().native()));
        }
        if (mentions(wanted_.value(), ",") && mentions(plugin.name, ",") && !entries.empty())
            return fmt::format("export NCCL_NET_PLUGIN={}  # a list needs NCCL 2.27", shell_word(first.native()));
        return fmt::format("load the module that has the plugin, or add its directory to LD_LIBRARY_PATH, or {}",
                           (is_required() ? network_ : wanted_).how_to_remove());
    }

    void report_not_found(const PluginOutcome& plugin) {
        // Most sites have no plugin, and need none.
        if (wanted_.value().empty() && !is_required()) return;
        report({Cause::Kind::nccl_setting, wanted_.name}, "nccl-plugin-missing",
               fmt::format("{} does not find its network plugin {}{}", process_.title(), printable(plugin.name),
                           wanted_.value().empty() ? "" : ", which it looks for because of " + wanted_.shown()),
               how_to_find(plugin));
    }

    void report_not_loadable(const PluginOutcome& plugin) {
        const LinkFailure& failure = *plugin.opened.failure;
        const bool is_missing = failure.is_absent();
        if (is_missing && target_.gpu_name.empty() && is_fabric_driver_library(failure.wanted)) {
            return skip(fmt::format("NCCL's network plugin is not checked: {} here, but the GPU nodes may have it",
                                    plugin.opened.why_it_fails()),
                        "run doctor on a GPU node");
        }
        report(is_missing ? Cause{Cause::Kind::missing_library, failure.wanted} : Cause{Cause::Kind::file, plugin.name},
               "nccl-plugin-cannot-load",
               fmt::format("{} cannot load its network plugin {}: {}", process_.title(), plugin.name,
                           plugin.opened.why_it_fails()),
               is_missing
                   ? fmt::format("load the module that has {}, or add its directory to LD_LIBRARY_PATH", failure.wanted)
                   : "load the modules that the plugin was built with, or ask the admin to reinstall it");
    }

    void report_wrong_version(const PluginOutcome& plugin) {
        const Library& file = *plugin.opened.libraries.front();
        const bool is_too_new = plugin.exported > process_.known;
        report({Cause::Kind::file, file.path}, "nccl-plugin-version",
               fmt::format("{} ({}) needs a network plugin with interface {}, and {} has {}", process_.title(),
                           process_.nccl->shown(), describe_net_versions(process_.known).text, file.shown(),
                           describe_net_versions(plugin.exported).text),
               is_too_new ? "use a newer NCCL, or an older release of the plugin"
                          : "use a newer release of the plugin, or an older NCCL");
    }

    const NcclProcess& process_;
    const GpuTarget& target_;
    Findings& findings_;
    const NcclSetting& network_;
    const NcclSetting& wanted_;
};

}  // namespace

void check_plugin(const NcclProcess& process, const GpuTarget& target, Findings& findings) {
    PluginDiagnosis(process, target, findings).run();
}

}  // namespace gpuenv::doctor
