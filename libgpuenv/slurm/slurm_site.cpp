#include "slurm/slurm_site.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "base/install_tree.hpp"
#include "base/subprocess.hpp"
#include "env/search_paths.hpp"
#include "env/users_code.hpp"
#include "slurm/plugstack.hpp"

namespace gpuenv {
namespace {

/// That of the Slurm that the plugin was built against, which for a package is known only at the site.
Path slurm_prefix() {
    const Path link = installed_slurm_link();
    return is_link(link) ? link : GPUENV_SLURM_PREFIX;
}

Path find_slurm_conf(const Environment& environment) {
    if (const Value given = lookup(environment, "SLURM_CONF")) return *given;
    for (const Path& usual :
         {Path("/etc/slurm/slurm.conf"), Path("/run/slurm/conf/slurm.conf"), slurm_prefix() / "etc/slurm.conf"}) {
        if (is_file(usual)) return usual;
    }
    return {};
}

}  // namespace

std::string own_node_name(const Environment& environment) {
    utsname system{};
    uname(&system);
    const std::string host = system.nodename;
    return lookup(environment, "SLURMD_NODENAME").value_or(host.substr(0, host.find('.')));
}

SlurmSite::SlurmSite(const Environment& environment)
    : conf_(find_slurm_conf(environment)), conf_lines_(read_slurm_settings(conf_)) {
    // Nothing else is passed on, since SINFO_* and SQUEUE_* variables change what the commands print. A prolog has
    // no PATH. A user's own sinfo or squeue is not Slurm's.
    environment_["PATH"] =
        fmt::format("{}:{}/bin:{}:/opt/slurm/bin", without_users_entries("PATH", environment).value_or(""),
                    slurm_prefix().native(), fallback_path);
    if (!conf_.empty()) environment_["SLURM_CONF"] = conf_;
}

std::string SlurmSite::setting(const std::string& key) const {
    std::string value;
    for (const SlurmLine& line : conf_lines_) value = line.contains(key) ? line.at(key) : value;
    return value;
}

std::optional<Path> SlurmSite::program(const std::string& name) const {
    return find_program(name, environment_);
}

std::optional<std::string> SlurmSite::ask(Strings command, Environment settings) const {
    const auto path = program(command.front());
    if (!path) return std::nullopt;
    command.front() = *path;
    settings.insert(environment_.begin(), environment_.end());
    const Outcome outcome = run({command, to_entries(settings), Seconds(5)});
    return outcome.succeeded() ? outcome.output : Value();
}

std::vector<Strings> SlurmSite::table(Strings command, const Strings& fields) const {
    command.push_back("--format=" + join(fields, "|"));
    std::vector<Strings> rows;
    for (const std::string& line : split(ask(command, times_as_seconds()).value_or(""), '\n')) {
        Strings row = split(line, '|');
        if (row.size() < fields.size()) continue;
        const auto last = row.begin() + std::ssize(fields) - 1;
        *last = join({last, row.end()}, "|");
        row.resize(fields.size());
        rows.push_back(row);
    }
    return rows;
}

std::vector<Strings> SlurmSite::nodes(const Strings& fields, const Value& name) const {
    Strings command{"sinfo", "--noheader", "--all", "--Node"};
    if (name) command.push_back("--nodes=" + *name);
    std::vector<Strings> rows = table(command, fields);
    // A node comes once for each partition that it is in.
    std::sort(rows.begin(), rows.end());
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    return rows;
}

Strings SlurmSite::partitions() const {
    Strings names =
        conf_.empty() ? Strings() : words(ask({"sinfo", "--noheader", "--all", "--format=%R"}).value_or(""), "\n");
    for (const SlurmLine& line : conf_lines_) {
        const std::string name = text_of(line, "partitionname");
        if (!name.empty() && !equal_ignoring_case(name, "default") && !contains(names, name)) names.push_back(name);
    }
    return names;
}

Path plugstack_file(const SlurmSite& slurm) {
    const std::string named = slurm.setting("plugstackconfig");
    return slurm.conf().parent_path() / (named.empty() ? "plugstack.conf" : named);
}

std::optional<PluginLine> find_plugin_line(const SlurmSite& slurm, const Path& default_config) {
    for (const std::string& text : read_slurm_lines(plugstack_file(slurm))) {
        const Strings line = words(text);
        if (line.size() < 2 || Path(line[1]).filename() != install_tree().plugin.filename()) continue;
        PluginLine found{line[1], default_config};
        for (const std::string& argument : line) found.config = config_in_argument(argument).value_or(found.config);
        return found;
    }
    return std::nullopt;
}

}  // namespace gpuenv
