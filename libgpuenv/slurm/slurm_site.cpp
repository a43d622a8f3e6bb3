#include "slurm/slurm_site.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "base/install_tree.hpp"
#include "base/random.hpp"
#include "base/subprocess.hpp"
#include "env/search_paths.hpp"
#include "env/users_code.hpp"
#include "slurm/node_lines.hpp"
#include "slurm/plugstack.hpp"

namespace gpuenv {
namespace {

/// That of the Slurm that the plugin was built against, which for a package is known only at the site.
Path slurm_prefix() {
    const Path link = installed_slurm_link();
    return is_link(link) ? link : GPUENV_SLURM_PREFIX;
}

}  // namespace

Path find_slurm_conf(const Environment& environment) {
    if (const Value given = lookup(environment, "SLURM_CONF")) return *given;
    for (const Path& usual :
         {Path("/etc/slurm/slurm.conf"), Path("/run/slurm/conf/slurm.conf"), slurm_prefix() / "etc/slurm.conf"}) {
        if (is_file(usual)) return usual;
    }
    return {};
}

std::string own_node_name(const Environment& environment) {
    utsname system{};
    uname(&system);
    const std::string host = system.nodename;
    return lookup(environment, "SLURMD_NODENAME").value_or(host.substr(0, host.find('.')));
}

SlurmSite::SlurmSite(const Environment& environment)
    : conf_(find_slurm_conf(environment)),
      conf_lines_(read_slurm_settings(conf_)),
      node_aliases_(text_of(environment, "SLURM_NODE_ALIASES")) {
    // Nothing else is passed on, since SLURM_CLUSTERS, SINFO_* and SQUEUE_* change what the commands print. A prolog
    // has no PATH. A user's own sinfo or squeue is not Slurm's.
    environment_["PATH"] =
        fmt::format("{}:{}/bin:{}:/opt/slurm/bin", without_users_entries("PATH", environment).value_or(""),
                    slurm_prefix().native(), fallback_path);
    if (!conf_.empty()) environment_["SLURM_CONF"] = conf_;
    assign(environment_, "SLURM_CONF_SERVER", lookup(environment, "SLURM_CONF_SERVER"));
}

SlurmSite SlurmSite::of_users_jobs(const Environment& environment) {
    SlurmSite site(environment);
    const std::string chosen = lowercase(text_of(environment, "SLURM_CLUSTERS"));
    // A list does not tell which cluster took a job. The variable needs slurmdbd, so it is used only if it matters.
    if (!chosen.empty() && chosen != "all" && !mentions(chosen, ",") && chosen != site.cluster())
        site.environment_["SLURM_CLUSTERS"] = chosen;
    return site;
}

std::vector<SlurmSite> SlurmSite::each_of_users_jobs(const Environment& environment, const Strings& known) {
    Strings names = words(lowercase(text_of(environment, "SLURM_CLUSTERS")), ",");
    const SlurmSite local(environment);
    if (names.empty()) return {local};
    const std::string own = local.cluster();
    if (contains(names, "all")) {
        names = {own};
        for (const std::string& name : known) push_unique(names, name);
    }
    std::vector<SlurmSite> sites;
    for (const std::string& name : names) {
        sites.push_back(local);
        if (name != own) sites.back().environment_["SLURM_CLUSTERS"] = name;
    }
    return sites;
}

std::string SlurmSite::cluster() const {
    if (const Value other = lookup(environment_, "SLURM_CLUSTERS")) return *other;
    if (!conf_.empty()) return lowercase(setting("clustername"));
    for (const std::string& line : split(ask({"scontrol", "show", "config"}).value_or(""), '\n')) {
        if (const Strings parts = words(line, "="); parts.size() == 2 && parts[0] == "ClusterName")
            return lowercase(parts[1]);
    }
    return "";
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
    const Outcome outcome = outcome_of(std::move(command), std::move(settings));
    return outcome.succeeded() ? outcome.output : Value();
}

Outcome SlurmSite::outcome_of(Strings command, Environment settings) const {
    const auto path = program(command.front());
    if (!path) return {Outcome::End::not_started, ENOENT, "", ""};
    // In a federation, each of them can show the siblings' nodes and jobs too. scontrol's last words may be free text.
    if (contains(Strings{"sinfo", "squeue", "sacct"}, command.front())) command.emplace_back("--local");
    if (command.front() == "scontrol") settings["SCONTROL_LOCAL"] = "1";
    // Unlike the others, sacct ignores the variable.
    if (command.front() == "sacct" && !is_local()) command.push_back("--clusters=" + cluster());
    command.front() = *path;
    settings.insert(environment_.begin(), environment_.end());
    return run({command, to_entries(settings), timeout_});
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

std::vector<Strings> rows_in(std::string_view listing, std::string_view delimiter, std::size_t fields) {
    std::vector<Strings> rows;
    Strings row;
    for (std::size_t end = 0; (end = listing.find(delimiter)) != std::string_view::npos;) {
        const std::string_view field = listing.substr(0, end);
        row.emplace_back(row.empty() ? field.substr(field.rfind('\n') + 1) : field);
        listing.remove_prefix(end + delimiter.size());
        if (row.size() == fields) rows.push_back(std::exchange(row, {}));
    }
    return rows;
}

std::optional<std::vector<Strings>> SlurmSite::rows(Strings command, const Strings& fields) const {
    // Slurm escapes nothing, so only a delimiter that is new each time is in nobody's text.
    const std::string delimiter = "|" + random_token().substr(0, 10);
    command.emplace_back("--noheader");
    if (command.front() == "sacct") {
        command.insert(command.end(), {"--parsable", "--delimiter=" + delimiter, "--format=" + join(fields, ",")});
    } else {
        command.push_back(fmt::format("--Format={}:{}", join(fields, ":" + delimiter + ","), delimiter));
    }
    Environment settings = times_as_seconds();
    settings["SLURM_BITSTR_LEN"] = "0";  // Or else a list of an array's tasks is cut short.
    const Value listing = ask(command, settings);
    return listing ? std::optional(rows_in(*listing, delimiter, fields.size())) : std::nullopt;
}

std::vector<Strings> SlurmSite::nodes(const Strings& fields, const Value& name) const {
    if (is_down_) return {};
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
        is_down_ ? Strings() : words(ask({"sinfo", "--noheader", "--all", "--format=%R"}).value_or(""), "\n");
    for (const SlurmLine& line : conf_lines_) {
        const std::string name = text_of(line, "partitionname");
        if (!name.empty() && !equal_ignoring_case(name, "default") && !contains(names, name)) names.push_back(name);
    }
    return names;
}

std::string SlurmSite::address_of(const std::string& node) const {
    // slurmctld knows the address of a cloud node too, but PrivateData can hide all nodes from users.
    const auto rows = nodes({"%o"}, node);
    return rows.empty() ? configured_address(node, node_aliases_, conf_lines_) : rows.front().front();
}

bool SlurmSite::ping() {
    is_down_ = !ask({"scontrol", "ping"});
    return !is_down_;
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
