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

void read_shared_modules(const ConfigValue& value, Config& config) {
    const auto [settings, may_load] = read_modules(value);
    if (value.problem().empty()) return merge_into(config.modules, settings);
    keep_first_problem(config.modules_problem, value.problem());
    config.broken_modules_may_load |= may_load;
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

/// `gate` is the section beside these profiles. A brace in the wrong place can put its settings among them.
void read_profiles(const ConfigValue& value, Profiles& profiles, GateSettings& gate) {
    for (const ConfigValue& member : value.members()) {
        Profile profile = read_profile(member);
        const auto is_gate = [](const ConfigValue& part) { return part.key() == "gate"; };
        if (!profile.problem.empty() && has_any(member.everything(), is_gate))
            keep_first_problem(gate.problem, profile.problem);
        const auto earlier = profiles.find(lowercase(profile.name));
        if (earlier == profiles.end()) {
            profiles.emplace(lowercase(member.key()), std::move(profile));
        } else if (earlier->second.name == profile.name) {
            merge_into(earlier->second, profile);
        } else {
            member.report_problem(fmt::format("profile names are not case-sensitive, so this is a duplicate of {}",
                                              earlier->second.place));
            profile.problem = member.problem();
            merge_into(earlier->second, profile);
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

/// `setting` is what `value` was read as.
template <typename Setting>
std::optional<Setting> if_valid(const ConfigValue& value, Setting setting) {
    return value.problem().empty() ? std::optional(std::move(setting)) : std::nullopt;
}

GateSettings read_gate(const ConfigValue& value) {
    GateSettings gate;
    ConfigObject keys(value);
    if (const auto mode = keys["mode"]) {
        gate.mode = mode->one_of({"enforce", "observe"}) == "observe" ? GateMode::observe : GateMode::enforce;
    }
    if (const auto level = keys["level"]) gate.level = parse_level(level->one_of(level_names()));
    if (const auto timeout = keys["timeout_s"]) gate.timeout = if_valid(*timeout, timeout->seconds());
    if (const auto path = keys["library_path"]) gate.library_path = if_valid(*path, read_each(*path, read_absolute));
    if (const auto directory = keys["state_dir"]) gate.state_dir = if_valid(*directory, read_absolute(*directory));
    if (const auto time = keys["deep_s"]) gate.deep_time = if_valid(*time, time->seconds());
    if (const auto share = keys["max_drained"]) {
        gate.max_drained =
            if_valid(*share, share->positive_number("a fraction such as 0.25", 1)).value_or(unknown_drain_limit);
    }
    if (const auto skip = keys["skip"]) gate.skip = if_valid(*skip, read_each(*skip, read_optional_check));
    if (const auto file = keys["prometheus_file"]) gate.prometheus_file = if_valid(*file, read_absolute(*file));
    if (const auto directory = keys["report_dir"]) gate.report_dir = if_valid(*directory, read_absolute(*directory));
    if (const auto resumes = keys["auto_resume"]) gate.auto_resume = resumes->flag();
    for (const StrayMember& stray : keys.reject_other_keys()) {
        if (stray.meant == "max_drained") gate.max_drained = unknown_drain_limit;
    }
    gate.problem = value.problem();
    return gate;
}

/// A key that is like no other may have been meant for the gate.
void read_stray_gate(const StrayMember& stray, GateSettings& gate) {
    if (stray.meant == "gate") merge_into(gate, read_gate(stray.value));
    if (stray.meant.empty()) keep_first_problem(gate.problem, stray.value.problem());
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

/// Even a value that has an error claims the partitions that it names.
void read_match(const ConfigValue& value, PartitionRule& rule) {
    Strings texts = value.texts();
    if (!value.problem().empty()) {
        for (const ConfigValue& part : value.everything()) {
            if (part.is_string() && !contains(texts, part.text())) texts.push_back(part.text());
        }
    }
    // No partition's name holds a comma, so "a,b" can only mean what it means to `srun -p`.
    for (const std::string& pattern : words(join(texts, " "), ",")) rule.match.push_back(pattern);
}

PartitionRule read_partition(const ConfigValue& value) {
    PartitionRule rule;
    rule.origin = value.origin();
    rule.place = value.place();
    ConfigObject keys(value);
    if (const auto match = keys["match"]) read_match(*match, rule);
    if (const auto name = keys["default"]) rule.default_profile = name->text();
    if (const auto allow = keys["allow"]) rule.allow = allow->texts();
    if (const auto gpu = keys["gpu"]) read_gpu(*gpu, rule);
    if (const auto env = keys["env"]) rule.env = read_env(*env);
    const auto profiles = keys["profiles"];
    const auto gate = keys["gate"];
    for (const StrayMember& stray : keys.reject_other_keys()) {
        if (stray.meant == "match") read_match(stray.value, rule);
        // Such as "profile": "cu124".
        const bool may_be_default = !rule.default_profile && (stray.meant.empty() || stray.meant == "profiles");
        if (may_be_default || (stray.meant == "default" && !has_default(rule))) rule.default_profile = "";
        read_stray_gate(stray, rule.gate);
    }
    if (rule.match.empty())
        value.report_problem("\"match\" is missing; give a partition's name or a pattern such as \"gpu*\"");

    // Taken now, because an error in one profile or in the gate's section leaves the rest of the rule whole.
    rule.problem = value.problem();
    if (profiles) read_profiles(*profiles, rule.profiles, rule.gate);
    if (profiles && !profiles->is_object()) keep_first_problem(rule.problem, profiles->problem());
    if (gate) merge_into(rule.gate, read_gate(*gate));
    return rule;
}

void read_partitions(const ConfigValue& value, Config& config) {
    for (const ConfigValue& rule : value.elements()) config.partitions.push_back(read_partition(rule));
}

/// False if nothing in the file can be understood.
bool read_into(const ConfigValue& root, Config& config) {
    ConfigObject keys(root);
    if (const auto version = keys["version"]; version && parse_version(version->text()) != Version{1}) {
        version->report_problem("this gpuenv reads version 1; upgrade it, or correct the number");
        return false;
    }
    keys["$schema"];  // For editors.
    if (const auto modules = keys["modules"]) read_shared_modules(*modules, config);
    if (const auto profiles = keys["profiles"]) read_profiles(*profiles, config.profiles, config.gate);
    if (const auto partitions = keys["partitions"]) read_partitions(*partitions, config);
    if (const auto records = keys["job_records"]) config.job_records = records->flag() && records->problem().empty();
    if (const auto gate = keys["gate"]) merge_into(config.gate, read_gate(*gate));
    // A misspelt or repeated section is read too, so that what it holds is broken, and not just absent.
    for (const StrayMember& stray : keys.reject_other_keys()) {
        if (stray.meant == "modules") read_shared_modules(stray.value, config);
        if (stray.meant == "profiles") read_profiles(stray.value, config.profiles, config.gate);
        if (stray.meant == "partitions") read_partitions(stray.value, config);
        if (stray.meant == "job_records") config.job_records = false;
        read_stray_gate(stray, config.gate);
    }
    return root.is_object();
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
    bool all_read = true;
    for (const auto& [file, text] : texts) {
        const std::string name = printable(file);
        try {
            const JsonTree tree(text, name);
            const ConfigSource source{name, config.problems};
            all_read = read_into(ConfigValue(tree.root(), source), config) && all_read;
        } catch (const Error& error) {
            config.problems.emplace_back(error.what());
            all_read = false;
        }
    }
    // A file that is unread could change any profile, rule or setting.
    if (!all_read) throw ConfigError(std::move(config.problems));
    link_references(config);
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
    for (const ConfigValue& member : root.is_object() ? root.members() : std::vector<ConfigValue>()) {
        if (!contains(site_keys, member.key())) continue;
        member.report_problem(R"(only the site's config can set this; a project's file holds one profile, such as )"
                              R"({"extends": "NAME", "python": ".venv"})");
    }
    if (problems.size() == problems_before) keys.reject_other_keys();
    return profile;
}

}  // namespace gpuenv
