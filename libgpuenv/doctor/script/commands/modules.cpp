// `module` is the one command that really runs, since modulefiles are programs. Only the site's are within its reach.
#include "profile/modules/modules.hpp"

#include <sys/stat.h>

#include <array>

#include "doctor/script/commands/commands.hpp"
#include "doctor/script/shell/flow.hpp"
#include "env/active_profile.hpp"
#include "env/expansion.hpp"
#include "env/shell_code.hpp"
#include "profile/defaults/following.hpp"
#include "profile/defaults/making_room.hpp"
#include "profile/scripts/read_only.hpp"

namespace gpuenv::script {
namespace {

constexpr std::array changing_verbs{"load", "add",    "try-load", "try-add", "load-any", "unload", "rm",
                                    "del",  "remove", "swap",     "sw",      "switch",   "purge",  "reset",
                                    "use",  "unuse",  "update",   "reload",  "refresh"};
constexpr std::array loading_verbs{"load", "add", "load-any", "swap", "sw", "switch"};
constexpr std::array showing_verbs{"list",     "li",        "avail",    "av",      "spider",   "show",
                                   "display",  "whatis",    "help",     "keyword", "overview", "savelist",
                                   "describe", "is-loaded", "is-avail", "save",    "s"};

std::optional<uid_t> owner_of(const Path& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

void add_site_paths(Reader& reader, const Environment& given, const Environment& before) {
    for (const auto& [name, value] : given) {
        for (const std::string& entry : except(words(value, ":;"), words(text_of(before, name), ":;")))
            reader.site_paths.insert(entry);
    }
}

/// A script can name anyone's directory. It is the site's only if it belongs to an account that keeps the site's
/// software.
bool is_foreign(const Reader& reader, const Path& path) {
    const auto holds_it = [&](const Path& directory) { return directory.is_absolute() && is_within(path, directory); };
    if (reader.site_paths.contains(path.native()) ||
        has_any(entries_of(reader.job.environment, "MODULEPATH"), holds_it))
        return false;
    const auto owner = owner_of(path);
    if (!owner) return false;
    const bool is_beside_job = has_any(
        std::array{reader.job.directory, reader.job.file.parent_path()},
        [&](const Path& place) { return std::distance(place.begin(), place.end()) > 2 && is_within(path, place); });
    Strings kept_by_site = entries_of(reader.job.environment, "MODULEPATH");
    kept_by_site.emplace_back("/proc/self/exe");
    return is_beside_job ||
           (owner != 0 && !has_any(kept_by_site, [&](const std::string& one) { return owner_of(one) == owner; }));
}

Path module_init_of(const Reader& reader) {
    const auto& named = reader.config.modules.init;
    const Environment& job = reader.job.environment;
    if (const auto active = read_active_profile(job); active && !active->module_init.empty())
        return running_module_init(job, active->module_init);
    return named && !named->path.empty() ? running_module_init(job, expand(named->path, job, named->origin))
                                         : find_module_init(job);
}

struct ModuleRun {
    Environment before;
    std::optional<Environment> after{};  ///< Nothing if it has failed.
    std::string failure{};
    std::string gap{};  ///< Why the job's run may differ.
};

template <typename Work>
ModuleRun run_module_system(Reader& reader, Work work) {
    if (reader.site_paths.empty()) add_site_paths(reader, reader.job.environment, {});
    ModuleRun run{reader.state.exported()};
    ReadOnly read_only(reader.config, [&](const Path& path) { return is_foreign(reader, path); });
    try {
        Environment environment = run.before;
        work(environment);
        add_site_paths(reader, environment, run.before);
        run.after = environment;
    } catch (const ScriptFailed& error) {
        run.failure = error.said();
    } catch (const Error& error) {
        run.gap = error.what();
    }
    if (!read_only.left_out().empty()) run.gap = not_run_text(read_only.left_out());
    return run;
}

bool default_has_modules(const Environment& environment) {
    return is_under_default(environment) && !read_active_profile(environment).value_or(ActiveProfile()).modules.empty();
}

/// `ml a -b` loads and unloads.
Strings module_arguments(const Strings& words) {
    Strings arguments = words_from(words, 1);
    const auto verb = std::ranges::find_if(arguments, [](const std::string& word) { return !word.starts_with('-'); });
    const bool has_verb = verb != arguments.end() &&
                          (contains(changing_verbs, *verb) || contains(showing_verbs, *verb) || *verb == "restore");
    if (words.front() == "ml" && !has_verb) arguments.insert(arguments.begin(), arguments.empty() ? "list" : "load");
    return arguments;
}

/// Lmod's message goes on with advice, and starts with its own name.
std::string essence_of(std::string said) {
    for (const std::string_view start : {"following error:", "ERROR:"}) {
        if (const std::size_t at = said.find(start); at != std::string::npos) said.erase(0, at + start.size());
    }
    for (const char* advice : {"Please check", "Try:", "While processing"})
        said.resize(std::min(said.size(), said.find(advice)));
    return excerpt(join(words(said), " "), 300);
}

void report_failure(Reader& reader, const Strings& arguments, const std::string& said) {
    const std::string command = "`module " + excerpt(join(arguments, " "), 200) + "`";
    if (!reader.unset_variable.empty())
        return reader.lose_track(
            fmt::format("{} fails, and depends on ${}, which is not set here", command, reader.unset_variable));
    if (!is_known(reader.state.text("MODULEPATH")))
        return reader.lose_track(command + " depends on " + reader.source_of(reader.state.text("MODULEPATH")));
    if (!reader.state.lacks_software || reader.guards > 0 || mentions(said, "unknown") ||
        mentions(said, "Unable to locate")) {
        reader.fail("module-error", fmt::format("{} fails on this machine: {}", command, essence_of(said)),
                    "module avail " + shell_word(module_stem(arguments.back())) + "  # shows the names that exist");
    }
    reader.state.lacks_software = reader.state.lacks_software || (reader.guards == 0 && !reader.state.is_in_doubt);
}

/// Done here, because the module system is not shown a directory that a command names.
void change_module_path(Reader& reader, const std::string& verb, const Strings& arguments) {
    Strings directories = entries_of(reader.state.value("MODULEPATH"));
    const bool appends = contains(arguments, "-a") || contains(arguments, "--append");
    Strings named;
    for (const std::string& word : words_from(arguments, 1)) {
        if (!word.starts_with('-') && word != verb)
            named.push_back(is_known(word) ? reader.state.absolute(word).native() : word);
    }
    directories = except(directories, named);
    if (verb == "use")
        directories.insert(appends ? directories.end() : directories.begin(), named.begin(), named.end());
    reader.state.set_exported("MODULEPATH", join(directories, ":"));
}

void change_modules(Reader& reader, const Strings& arguments, bool asks_for_module) {
    const ModuleRun run = run_module_system(reader, [&](Environment& environment) {
        if (auto active = default_has_modules(environment) ? read_active_profile(environment) : std::nullopt)
            make_room(arguments, *active, environment);
        const Path init = module_init_of(reader);
        // `module purge` and its like also fail where there is nothing to do, and the job is none the worse.
        environment = asks_for_module
                          ? run_module_command(init, arguments, reader.module_shell, environment)
                          : try_module_command(init, arguments, reader.module_shell, environment).environment;
    });
    if (!run.gap.empty()) return reader.lose_track(run.gap);
    if (!run.after) return report_failure(reader, arguments, run.failure);
    apply_patch(reader, difference(run.before, *run.after));
    let_profile_follow(reader);
}

/// The words of `module purge` or `module load NAME...`, if the command is just that.
Strings plain_module_line(const Node& command) {
    Strings line;
    for (const Word& word : command.words) line.push_back(plain_text(word).value_or("-"));
    const bool is_plain =
        command.kind == Node::Kind::command && command.assignments.empty() && line.size() > 1 && line[0] == "module" &&
        !has_any(line, [](const std::string& word) {
            return word.empty() || word.find_first_of("-/.") == 0 || word.find_first_of("~*?{[") != std::string::npos;
        });
    return is_plain && (line.size() == 2 ? line[1] == "purge" : line[1] == "load" || line[1] == "add") ? line
                                                                                                       : Strings();
}

}  // namespace

void apply_patch(Reader& reader, const Patch& patch) {
    for (const auto& [name, value] : patch) {
        reader.state.set_exported(name, value);
        const Value function = exported_function(name);
        if (function && value) import_function(reader, *function, *value);
        if (function && !value) reader.state.functions.erase(*function);
    }
}

void let_profile_follow(Reader& reader) {
    if (!reader.state.variables.contains(undo_variable) || reader.state.is_in_doubt) return;
    const ModuleRun run = run_module_system(reader, [](Environment& environment) {
        if (auto active = read_active_profile(environment)) follow_with_modules(*active, environment);
    });
    if (run.after) apply_patch(reader, difference(run.before, *run.after));
}

ModuleLines load_modules_together(Reader& reader, std::span<const NodeRef> commands) {
    ModuleLines lines;
    ModuleRequest request;
    for (; lines.count < commands.size(); ++lines.count) {
        const Strings line = plain_module_line(*commands[lines.count]);
        if (line.empty() || (line[1] == "purge" && lines.count > 0)) break;
        request.purge = request.purge || line[1] == "purge";
        request.load.insert(request.load.end(), line.begin() + 2, line.end());
    }
    if (lines.count < 2 || !reader.state.functions.contains("module") || default_has_modules(reader.state.exported()))
        return lines;
    const ModuleRun run = run_module_system(reader, [&](Environment& environment) {
        request.init = module_init_of(reader);
        environment = load_modules(request, reader.module_shell, environment).environment;
    });
    lines.are_loaded = run.after && run.gap.empty();
    if (!lines.are_loaded) return lines;
    apply_patch(reader, difference(run.before, *run.after));
    let_profile_follow(reader);
    reader.state.status = Status::success;
    return lines;
}

bool run_module(Reader& reader, const Strings& words) {
    State& state = reader.state;
    if (words.front() != "module" && words.front() != "ml") return false;
    const Strings arguments = module_arguments(words);
    const auto* found = find_first(arguments, [](const std::string& word) { return !word.starts_with('-'); });
    const std::string verb = found == nullptr ? "list" : *found;
    state.status = Status::success;
    if (!state.functions.contains("module")) {
        if (!state.lacks_software)
            reader.fail("needs-bash", "/bin/sh is dash here, which does not get the `module` function",
                        use_bash_fix(reader));
        state.lacks_software = true;
    } else if (contains(showing_verbs, verb)) {
        state.print(reader.unknown_here("the output of `module`"));
        state.status = Status::unknown;
        reader.has_asked_for_modules = reader.has_asked_for_modules || verb != "list";
        const Strings loaded = entries_of(state.value("LOADEDMODULES"));
        if (verb == "is-loaded" && arguments.size() == 2 && is_known(arguments[1] + state.text("LOADEDMODULES")) &&
            !state.is_in_doubt)
            state.status =
                status_for(has_any(loaded, [&](const std::string& one) { return is_meant_by(one, arguments[1]); }));
    } else if (verb == "use" || verb == "unuse") {
        change_module_path(reader, verb, arguments);
    } else if (!is_known(join(arguments, ""))) {
        reader.lose_track("the module depends on " + reader.source_of(join(arguments, "")));
    } else if (!contains(changing_verbs, verb)) {
        // A saved collection is a program of the user's.
        reader.lose_track(fmt::format("doctor does not run `module {}`", excerpt(verb, 40)));
    } else {
        change_modules(reader, arguments, contains(loading_verbs, verb));
    }
    return true;
}

bool source_module_init(Reader& reader, const Path& file, const std::string& text) {
    const Path real = resolved(file);
    const Path home = real.parent_path().parent_path();
    const bool is_own_init =
        real.parent_path().filename() == "init" &&
        (is_file(home / "libexec/lmod") || mentions(text, "modulecmd") || mentions(text, "/init/"));
    const bool is_sites_init = real.parent_path().filename() == "profile.d" &&
                               (mentions(text, "/init/") || mentions(text, "LMOD_CMD") || mentions(text, "modulecmd"));
    if (!is_own_init && !is_sites_init) return false;
    reader.state.functions.try_emplace("module");
    return true;
}

}  // namespace gpuenv::script
