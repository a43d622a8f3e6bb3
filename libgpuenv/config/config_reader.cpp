#include "config/config_reader.hpp"

#include "config/catalog.hpp"
#include "config/config_references.hpp"
#include "config/config_value.hpp"
#include "config/layers.hpp"
#include "env/expansion.hpp"
#include "env/list_variables.hpp"

namespace gpuenv {
namespace {

std::string read_expandable(const ConfigValue& value) {
    std::string text = value.text();
    if (!is_expandable(text))
        value.report_problem("malformed ${...}; write ${NAME} or ${NAME:-fallback}, or $${ for ${");
    return text;
}

std::string read_absolute(const ConfigValue& value) {
    std::string path = value.text();
    if (!path.starts_with('/')) value.report_problem(fmt::format("{} is not an absolute path", quote(path)));
    return path;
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

template <typename Read>
Strings read_each(const ConfigValue& list, Read read) {
    Strings found;
    for (const ConfigValue& element : list.elements()) found.push_back(read(element));
    return found;
}

void check_variable_name(const ConfigValue& place, std::string_view name) {
    if (!is_identifier(name)) place.report_problem(fmt::format("{} is not a valid variable name", quote(name)));
    constexpr std::array own{"GPUENV", "GPUENV_PROFILE", "GPUENV_CONFIG", "GPUENV_COMMAND"};
    if (contains(own, name) || name.starts_with("GPUENV_UNDO")) {
        place.report_problem(fmt::format("{} is reserved for gpuenv; choose another variable", name));
    }
}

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

Modules read_modules(const ConfigValue& value) {
    Modules modules;
    modules.origin = value.origin();
    ConfigObject keys(value);
    if (const auto init = keys["init"]) modules.init = read_path_setting(*init);
    if (const auto timeout = keys["timeout_s"]) modules.timeout = timeout->seconds();
    if (const auto purge = keys["purge"]) modules.purge = purge->flag();
    if (const auto use = keys["use"]) modules.use = read_each(*use, read_job_path);
    // People write "gcc cuda" as they would after `module load`.
    if (const auto load = keys["load"]) modules.load = words(join(read_each(*load, read_expandable), " "));
    keys.reject_other_keys();
    return modules;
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
    if (const auto modules = keys["modules"]) profile.modules = read_modules(*modules);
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
    return profile;
}

void read_profiles(const ConfigValue& value, Profiles& profiles) {
    for (const ConfigValue& member : value.members()) {
        Profile profile = read_profile(member);
        const auto earlier = profiles.find(lowercase(profile.name));
        if (earlier == profiles.end()) {
            profiles.emplace(lowercase(member.key()), std::move(profile));
        } else if (earlier->second.name == profile.name) {
            merge_into(earlier->second, profile);
        } else {
            member.report_problem(fmt::format("profile names are not case-sensitive, so this is a duplicate of {}",
                                              earlier->second.place));
        }
    }
}

std::string read_optional_check(const ConfigValue& value) {
    Strings ids;
    for (const Check& check : all_checks) {
        if (!check.policy.essential) ids.emplace_back(check.id);
    }
    return value.one_of(ids);
}

GateSettings read_gate(const ConfigValue& value) {
    GateSettings gate;
    ConfigObject keys(value);
    if (const auto mode = keys["mode"]) {
        gate.mode = mode->one_of({"enforce", "observe"}) == "observe" ? GateMode::observe : GateMode::enforce;
    }
    if (const auto level = keys["level"]) gate.level = parse_level(level->one_of(level_names()));
    if (const auto timeout = keys["timeout_s"]) gate.timeout = timeout->seconds();
    if (const auto directories = keys["library_path"]) gate.library_path = read_each(*directories, read_absolute);
    if (const auto state_dir = keys["state_dir"]) gate.state_dir = read_absolute(*state_dir);
    if (const auto time = keys["deep_s"]) gate.deep_time = time->seconds();
    if (const auto share = keys["max_drained"]) gate.max_drained = share->positive_number("a fraction such as 0.25", 1);
    if (const auto skip = keys["skip"]) gate.skip = read_each(*skip, read_optional_check);
    if (const auto file = keys["prometheus_file"]) gate.prometheus_file = read_absolute(*file);
    if (const auto directory = keys["report_dir"]) gate.report_dir = read_absolute(*directory);
    if (const auto resumes = keys["auto_resume"]) gate.auto_resume = resumes->flag();
    keys.reject_other_keys();
    return gate;
}

void read_gpu(const ConfigValue& value, PartitionRule& rule) {
    ConfigObject keys(value);
    if (const auto archs = keys["arch"]) {
        for (const std::string& text : archs->texts()) {
            const auto arch = parse_gpu_arch(text);
            if (arch) rule.archs.push_back(*arch);
            if (!arch) archs->report_problem(fmt::format("{} is not an architecture such as \"sm_80\"", quote(text)));
        }
    }
    if (const auto driver = keys["driver"]) {
        rule.driver = parse_version(driver->text());
        if (!rule.driver) driver->report_problem("expected a driver version such as \"550.90.07\"");
    }
    keys.reject_other_keys();
}

PartitionRule read_partition(const ConfigValue& value) {
    PartitionRule rule;
    rule.origin = value.origin();
    rule.place = value.place();
    ConfigObject keys(value);
    if (const auto match = keys["match"]) {
        // No partition's name holds a comma, so "a,b" can only mean what it means to `srun -p`.
        rule.match = words(join(match->texts(), " "), ",");
    }
    if (const auto name = keys["default"]) rule.default_profile = name->text();
    if (const auto allow = keys["allow"]) rule.allow = allow->texts();
    if (const auto gpu = keys["gpu"]) read_gpu(*gpu, rule);
    if (const auto env = keys["env"]) rule.env = read_env(*env);
    if (const auto profiles = keys["profiles"]) read_profiles(*profiles, rule.profiles);
    if (const auto gate = keys["gate"]) rule.gate = read_gate(*gate);
    keys.reject_other_keys();
    if (rule.match.empty())
        value.report_problem("\"match\" is missing; give a partition's name or a pattern such as \"gpu*\"");
    return rule;
}

void read_into(const ConfigValue& root, Config& config) {
    ConfigObject keys(root);
    if (const auto version = keys["version"]; version && parse_version(version->text()) != Version{1}) {
        version->report_problem("this gpuenv reads version 1; upgrade it, or correct the number");
        return;
    }
    keys["$schema"];  // For editors.
    if (const auto modules = keys["modules"]) merge_into(config.modules, read_modules(*modules));
    if (const auto profiles = keys["profiles"]) read_profiles(*profiles, config.profiles);
    if (const auto partitions = keys["partitions"]) {
        for (const ConfigValue& rule : partitions->elements()) config.partitions.push_back(read_partition(rule));
    }
    if (const auto records = keys["job_records"]) config.job_records = records->flag();
    if (const auto gate = keys["gate"]) merge_into(config.gate, read_gate(*gate));
    keys.reject_other_keys();
}

std::string summarize(const Strings& problems) {
    if (problems.size() == 1) return problems.front();
    return fmt::format("{} (and {} more: `gpuenv validate` lists them)", problems.front(), problems.size() - 1);
}

}  // namespace

ConfigError::ConfigError(Strings problems) : Error(Exit::usage, summarize(problems)), problems_(std::move(problems)) {}

Config parse_config(const std::vector<ConfigText>& texts) {
    Config config;
    config.file = texts.front().file;
    Strings problems;
    bool all_parsed = true;
    for (const auto& [file, text] : texts) {
        const std::string name = printable(file);
        try {
            const JsonTree tree(text, name);
            const ConfigSource source{name, problems};
            read_into(ConfigValue(tree.root(), source), config);
        } catch (const Error& error) {
            problems.emplace_back(error.what());
            all_parsed = false;
        }
    }
    // With a file unread, every reference into it would be reported too.
    if (all_parsed) link_references(config, problems);
    if (!problems.empty()) throw ConfigError(std::move(problems));
    return config;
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
    for (const ConfigValue& member :
         tree.root().kind == JsonNode::Kind::object ? root.members() : std::vector<ConfigValue>()) {
        if (!contains(site_keys, member.key())) continue;
        member.report_problem(R"(only the site's config can set this; a project's file holds one profile, such as )"
                              R"({"extends": "NAME", "python": ".venv"})");
    }
    if (problems.size() == problems_before) keys.reject_other_keys();
    return profile;
}

}  // namespace gpuenv
