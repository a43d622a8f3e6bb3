#include "config/section_readers.hpp"

#include "config/catalog.hpp"
#include "config/config_reader.hpp"
#include "config/layers.hpp"
#include "env/environment.hpp"
#include "env/expansion.hpp"
#include "env/variables.h"

namespace gpuenv {
namespace {

std::string read_expandable(const ConfigValue& value) {
    std::string text = value.text();
    if (!is_expandable(text))
        value.report_problem("malformed ${...}; write ${NAME} or ${NAME:-fallback}, or $${ for ${");
    return text;
}

/// In a project's file, a relative path starts at that file's directory.
std::string anchored(const std::string& path, const ConfigValue& value) {
    const Path& directory = value.project_directory();
    if (directory.empty() || path.empty() || mentions("/$~", path.substr(0, 1))) return path;
    if (mentions(directory.native(), ":")) {
        value.report_problem(
            fmt::format("{} has a colon in it, which a search path cannot hold; rename it", quote(directory.native())));
    }
    Path start = directory;
    Path rest;
    for (const Path& part : Path(path)) {
        if (part == ".." && rest.empty()) {
            start = start.parent_path();  // Not by the file system: each node reads this text again.
        } else if (part != ".") {
            rest /= part;
        }
    }
    return tidy(Path(without_expansion(start.native())) / rest);
}

/// Directories for a variable such as PYTHONPATH.
std::string read_list_entries(const ConfigValue& value) {
    std::string text = read_expandable(value);
    if (value.project_directory().empty() || mentions(text, ":-")) return text;
    Strings entries = split(text, ':');
    for (std::string& entry : entries) entry = anchored(entry, value);
    return join(entries, ":");
}

/// A path that may depend on the job's environment.
std::string read_job_path(const ConfigValue& value) {
    std::string path = read_expandable(value);
    if (value.is_string()) path = anchored(path, value);
    if (path.starts_with('~')) {
        value.report_problem("\"~\" is not expanded in the config; write ${HOME}");
    } else if (path.starts_with('$') && !path.starts_with("${")) {
        value.report_problem("a variable needs braces here, as in ${HOME}");
    } else if (value.is_string() && !path.starts_with('/') && !path.starts_with("${")) {
        value.report_problem(fmt::format("{} is not an absolute path", quote(path)));
    } else if (!value.is_string() && !path.empty()) {
        value.report_problem(fmt::format("expected a path, found {}", path));
    }
    return path;
}

PathSetting read_path_setting(const ConfigValue& value) {
    return {value.is_null() ? "" : read_job_path(value), value.origin()};
}

void check_variable_name(const ConfigValue& place, std::string_view name) {
    if (!is_identifier(name)) place.report_problem(fmt::format("{} is not a valid variable name", quote(name)));
    const std::array own{asked_profile_variable, profile_variable, config_variable, command_variable};
    if (contains(own, name) || name.starts_with(undo_variable)) {
        place.report_problem(fmt::format("{} is reserved for gpuenv; choose another variable", name));
    }
}

struct ReadModules {
    Modules settings;
    bool may_load;  ///< Whether they load or purge, or would if they had no error.
};

ReadModules read_modules(const ConfigValue& value) {
    Modules modules;
    modules.origin = value.origin();
    ConfigObject keys(value);
    if (const auto purge = keys["purge"]) modules.purge = purge->flag();
    // People write "gcc cuda" as they would after `module load`.
    if (const auto load = keys["load"]) modules.load = words(join(read_each(*load, read_expandable), " "));
    bool may_load = loads_or_purges(modules) || !value.problem().empty();
    if (const auto init = keys["init"]) modules.init = read_path_setting(*init);
    if (const auto timeout = keys["timeout_s"]) modules.timeout = timeout->seconds();
    if (const auto use = keys["use"]) modules.use = read_each(*use, read_job_path);
    for (const StrayMember& stray : keys.reject_other_keys())
        may_load = may_load || !contains(std::array{"init", "timeout_s", "use"}, stray.meant);
    return {modules, may_load};
}

/// Names travel through Slurm's options and variables, so they are kept plain.
void check_profile_name(const ConfigValue& place, const std::string& name) {
    if (name.empty() || name.size() > 64 || name.front() == '-' ||
        lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._+-/") != std::string::npos) {
        place.report_problem(fmt::format("{} is not a valid name: use 1 to 64 of A-Z a-z 0-9 . _ + - /", quote(name)));
    } else if (is_none(name) || is_auto(name) || is_list(name)) {
        place.report_problem(fmt::format("{} is a reserved value of --gpuenv; choose another name", quote(name)));
    }
}

std::string read_network_name(const ConfigValue& value) {
    if (value.is_null()) return "";
    std::string name(trimmed(value.is_string() ? value.text() : ""));
    if (name.empty())
        value.report_problem(R"(expected the name that NCCL gives the network, such as "IB" or "AWS Libfabric")");
    return name;
}

void read_nccl_net(const ConfigValue& value, Profile& profile) {
    if (value.is_null()) {
        profile.net_plugin = read_path_setting(value);
        profile.required_network = "";
        return;
    }
    ConfigObject keys(value);
    if (const auto plugin = keys["plugin"]) profile.net_plugin = read_path_setting(*plugin);
    if (const auto network = keys["require"]) profile.required_network = read_network_name(*network);
    keys.reject_other_keys();
}

void read_containers(const ConfigValue& value, Profile& profile) {
    ConfigObject keys(value);
    if (const auto nccl = keys["nccl"]) profile.nccl_in_containers = nccl->flag();
    keys.reject_other_keys();
}

/// The keys that the site's profiles and a project's share.
void read_profile_keys(ConfigObject& keys, Profile& profile) {
    if (const auto description = keys["description"]) profile.description = description->text();
    if (const auto deprecated = keys["deprecated"]) profile.deprecated = deprecated->text();
    if (const auto extends = keys["extends"]) profile.extends = extends->text();
    for (const auto& [key, setting] : path_settings) {
        if (setting == &Profile::net_plugin) continue;
        if (const auto path = keys[key]) profile.*setting = read_path_setting(*path);
    }
    if (const auto network = keys["nccl_net"]) read_nccl_net(*network, profile);
    if (const auto containers = keys["containers"]) read_containers(*containers, profile);
    if (const auto library_path = keys["library_path"]) profile.library_path = library_path->flag();
    if (const auto shadow = keys["shadow"]) {
        profile.shadow = shadow->one_of({"preload", "path"}) == "path" ? Shadow::path : Shadow::preload;
    }
    if (const auto modules = keys["modules"]) profile.modules = read_modules(*modules).settings;
    if (const auto env = keys["env"]) profile.env = read_env(*env);
}

Profile read_profile(const ConfigValue& value) {
    Profile profile;
    profile.name = value.key();
    profile.place = value.place();
    check_profile_name(value, profile.name);
    ConfigObject keys(value);
    if (const auto aliases = keys["aliases"]) {
        profile.aliases = aliases->texts();
        for (const std::string& alias : profile.aliases) check_profile_name(*aliases, alias);
    }
    read_profile_keys(keys, profile);
    keys.reject_other_keys();
    profile.problem = value.problem();
    return profile;
}

}  // namespace

std::vector<EnvRule> read_env(const ConfigValue& value) {
    using Action = EnvRule::Action;
    std::vector<EnvRule> rules;
    ConfigObject env(value);
    if (const auto unset = env["unset"]) {
        for (const std::string& name : unset->texts()) {
            check_variable_name(*unset, name);
            rules.push_back({Action::unset, name, {}, unset->origin()});
        }
    }
    for (const auto& [key, action] : {std::pair{"set", Action::set}, std::pair{"default", Action::set_default},
                                      std::pair{"prepend", Action::prepend}, std::pair{"append", Action::append}}) {
        const auto variables = env[key];
        if (!variables) continue;
        const bool takes_list = action == Action::prepend || action == Action::append;
        for (const ConfigValue& variable : variables->members()) {
            check_variable_name(variable, variable.key());
            // ld.so searches for a name in LD_PRELOAD that has no directory.
            const bool lists_directories = is_search_path(variable.key()) && variable.key() != "LD_PRELOAD";
            const auto read_entry = lists_directories ? read_list_entries : read_expandable;
            rules.push_back({action, std::string(variable.key()),
                             takes_list ? read_each(variable, read_entry) : Strings{read_expandable(variable)},
                             variables->origin()});
        }
    }
    env.reject_other_keys();
    return rules;
}

void read_shared_modules(const ConfigValue& value, Config& config) {
    const auto [settings, may_load] = read_modules(value);
    if (value.problem().empty()) return merge_into(config.modules, settings);
    keep_first_problem(config.modules_problem, value.problem());
    config.broken_modules_may_load |= may_load;
}

void read_profiles(const ConfigValue& value, Profiles& profiles, GateSettings& gate) {
    for (const ConfigValue& member : value.members()) {
        Profile profile = read_profile(member);
        const auto is_gate = [](const ConfigValue& part) { return part.key() == "gate"; };
        if (!profile.problem.empty() && has_any(member.everything(), is_gate))
            keep_first_problem(gate.problem, profile.problem);
        const auto earlier = profiles.find(lowercase(profile.name));
        if (earlier == profiles.end()) {
            profiles.emplace(lowercase(member.key()), std::move(profile));
            continue;
        }
        if (earlier->second.name != profile.name) {
            member.report_problem(fmt::format("profile names are not case-sensitive, so this is a duplicate of {}",
                                              earlier->second.place));
            profile.problem = member.problem();
        }
        merge_into(earlier->second, profile);
    }
}

Profile parse_project_profile(const ConfigText& project, Strings& problems) {
    const ConfigSource source{printable(project.file), problems, Path(project.file).parent_path()};
    const JsonTree tree(project.text, source.file);
    const ConfigValue root(tree.root(), source);
    Profile profile;
    profile.name = project.file;
    ConfigObject keys(root);
    read_profile_keys(keys, profile);
    profile.place = root.place();
    keys["$schema"];
    // Not asked of `keys`, which would then suggest them for a typing mistake.
    constexpr std::array site_keys{"aliases", "allow",       "default",    "gate",
                                   "gpu",     "job_records", "partitions", "profiles"};
    const std::size_t problems_before = problems.size();
    for (const ConfigValue& member : root.is_object() ? root.members() : std::vector<ConfigValue>()) {
        if (!contains(site_keys, member.key())) continue;
        member.report_problem(R"(only the site's config can set this; a project's file holds one profile, such as )"
                              R"({"extends": "NAME", "python": ".venv"})");
    }
    if (problems.size() == problems_before) keys.reject_other_keys();
    return profile;
}

}  // namespace gpuenv
