#include <fmt/format.h>

#include "base/install_tree.hpp"
#include "config/catalog.hpp"
#include "setup/node_check.hpp"
#include "setup/prolog_scripts.hpp"
#include "slurm/node_lines.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::setup {
namespace {

Path locate_plugin(const Path& listed, const SlurmSite& slurm) {
    for (const std::string& directory : listed.is_absolute() ? Strings() : split(slurm.setting("plugindir"), ':')) {
        if (is_file(directory / listed)) return directory / listed;
    }
    return listed;
}

void check_plugin(const PluginLine& line, const Path& plugstack, const Config& config, const SlurmSite& slurm,
                  NodeReport& report) {
    const Path plugin = locate_plugin(line.plugin, slurm);
    const auto build = read_plugin_build(plugin);
    const std::string& running = report.slurm_version;
    report.used_by_root.push_back(plugin);
    if (!build) {
        report.problems.push_back(fmt::format("{}: {} is missing or is not a Slurm plugin; change the path to {}",
                                              plugstack.native(), plugin.native(), install_tree().plugin.native()));
    } else if (running.empty()) {
        report.warnings.emplace_back("`sinfo --version` did not answer, so the plugin's Slurm release was not checked");
    } else if (!running.starts_with(build->slurm_release)) {
        report.problems.push_back(
            fmt::format("{} was built for Slurm {}, but this cluster runs Slurm {}; rebuild the plugin with {}",
                        plugin.native(), build->slurm_release, running, install_tree().plugin_builder.native()));
    } else if (build->gpuenv_version != GPUENV_VERSION) {
        report.warnings.push_back(
            fmt::format("{} is from another release of gpuenv than this command; rebuild the plugin with {}",
                        plugin.native(), install_tree().plugin_builder.native()));
    }
    if (line.config == config.file || same_file(line.config, config.file)) return;
    // Only --config leads to another file than the default.
    if (config.file != default_config_file && is_file(line.config)) {
        report.config_in_use = line.config;
        report.warnings.push_back(fmt::format("this config is a draft; the plugin reads {}", line.config.native()));
    } else {
        report.problems.push_back(fmt::format("{}: the plugin reads {}, not this config; add config={}",
                                              plugstack.native(), line.config.native(), config.file.native()));
    }
}

void check_plugstack(const Config& config, const SlurmSite& slurm, NodeReport& report) {
    const Path plugstack = plugstack_file(slurm);
    report.used_by_root.push_back(plugstack);
    if (const auto line = find_plugin_line(slurm, default_config_file))
        return check_plugin(*line, plugstack, config, slurm, report);
    report.problems.push_back(fmt::format("{}: the plugin is not listed; add the line: required {}", plugstack.native(),
                                          install_tree().plugin.native()));
}

void check_prolog(const SlurmSite& slurm, NodeReport& report) {
    const std::string conf = slurm.conf();
    bool runs_gate = false;
    for (const SlurmLine& line : slurm.conf_lines()) {
        if (!line.contains("prolog")) continue;
        for (const Path& script : matching_paths(slurm.conf().parent_path() / line.at("prolog"))) {
            report.used_by_root.push_back(script);
            for (const Path& on_the_way : way_to_gate(script)) {
                report.used_by_root.push_back(on_the_way);
                runs_gate = true;
                if (!loses_status(read_if_possible(on_the_way))) continue;
                report.warnings.push_back(fmt::format(
                    "{} seems to ignore the gate's exit status, so a job could start on a bad GPU; add `|| exit`",
                    on_the_way.native()));
            }
            if (!is_program(script))
                report.problems.push_back(
                    fmt::format("{}: the prolog {} is not executable, which drains the node", conf, script.native()));
        }
    }
    if (!runs_gate) {
        report.problems.push_back(
            fmt::format("{}: no prolog runs the gate; set Prolog={}, or call that script from your prolog", conf,
                        install_tree().prolog.native()));
    }
    // Each of the others implies Alloc.
    const std::string flags = lowercase(slurm.setting("prologflags"));
    if (!has_any(Strings{"alloc", "contain", "x11", "runinjob", "deferbatch"},
                 [&](auto& flag) { return mentions(flags, flag); })) {
        report.problems.push_back(fmt::format(
            "{}: Alloc is missing from PrologFlags, so a job can start before its GPUs are checked; add it", conf));
    }
    if (!mentions(flags, "deferbatch")) {
        report.warnings.push_back(
            fmt::format("{}: DeferBatch is missing from PrologFlags, so a batch script can start before the GPUs of "
                        "its other nodes are checked; add it",
                        conf));
    }
    if (!mentions(lowercase(slurm.setting("schedulerparameters")), "nohold_on_prolog_fail")) {
        report.warnings.push_back(
            fmt::format("{}: Slurm holds a job that is given a faulty GPU; to requeue it on another node, add "
                        "nohold_on_prolog_fail "
                        "to SchedulerParameters",
                        conf));
    }
}

void check_commands_of_prolog(const SlurmSite& slurm, NodeReport& report) {
    const SlurmSite without_path(Environment{{"SLURM_CONF", slurm.conf()}});
    if (const auto scontrol = without_path.program("scontrol")) return report.used_by_root.push_back(*scontrol);
    report.problems.push_back(
        fmt::format("a prolog has no PATH, so the gate cannot find scontrol; link {} to the prefix of your Slurm",
                    installed_slurm_link().native()));
}

void check_partition_rules(const Config& config, const SlurmSite& slurm, NodeReport& report) {
    const Strings partitions = slurm.partitions();
    for (const PartitionRule& rule : config.partitions) {
        for (const std::string& pattern : rule.match) {
            if (partitions.empty() || has_any(partitions, [&](auto& name) { return matches_partition(pattern, name); }))
                continue;
            report.warnings.push_back(fmt::format(
                "{}: {} matches none of Slurm's partitions; compare it with `sinfo -s`", rule.place, quote(pattern)));
        }
    }
}

void check_cloud_nodes(const SlurmSite& slurm, NodeReport& report) {
    if (report.slurm_version.empty() || report.has_slurm_23_02() || cloud_nodes(slurm.conf_lines()).empty() ||
        mentions(lowercase(slurm.setting("privatedata")), "cloud"))
        return;
    report.warnings.push_back(fmt::format(
        "{}: this Slurm hides cloud nodes that are powered down, so gate.max_drained does not count them; add cloud to "
        "PrivateData",
        slurm.conf().native()));
}

}  // namespace

void check_slurm(const Config& config, const SlurmSite& slurm, NodeReport& report) {
    if (slurm.conf_lines().empty()) {
        if (slurm.conf().empty() && report.slurmctld_answers) {
            report.unchecked = "Slurm's settings";
            report.warnings.emplace_back(
                "this machine is configless, so Slurm's settings were not checked; run this on a compute node");
        } else {
            report.problems.emplace_back(
                "slurm.conf was not found, so Slurm's settings were not checked; set SLURM_CONF");
        }
        return;
    }
    check_plugstack(config, slurm, report);
    check_prolog(slurm, report);
    check_commands_of_prolog(slurm, report);
    check_partition_rules(config, slurm, report);
    check_cloud_nodes(slurm, report);
    if (mentions(lowercase(slurm.setting("launchparameters")), "test_exec")) {
        report.warnings.push_back(
            fmt::format("{}: with test_exec in LaunchParameters, srun rejects a command that only a profile puts on "
                        "PATH, such as nvcc; remove it",
                        slurm.conf().native()));
    }
}

}  // namespace gpuenv::setup
