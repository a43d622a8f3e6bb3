#include "setup/module_trials.hpp"

#include <array>
#include <deque>

#include "base/error.hpp"
#include "config/config.hpp"
#include "launch/activation.hpp"
#include "profile/modules/modules.hpp"
#include "profile/modules/twin_trees.hpp"

namespace gpuenv::setup {
namespace {

constexpr int trials_for_one_module = 24;

/// A year, then a compiler, then MPI or CUDA.
constexpr std::size_t deepest_hierarchy = 3;
/// Each costs two runs of the module system, and a large site has hundreds behind its compilers.
constexpr int hidden_openers_tried = 60;

/// Whether a module is likely to bring more into view. Only loading it tells, but a site has too many to load them all.
bool may_open_more(const std::string& name, const Environment& environment) {
    constexpr std::array stems{"gcc",      "gnu", "intel", "oneapi", "llvm", "clang",   "aocc",  "prgenv",
                               "compiler", "20",  "stack", "stage",  "env",  "release", "stdenv"};
    return starts_with_any(lowercase(name), stems) ||
           has_any(entries_of(environment, "MODULEPATH"), [&](const Path& directory) {
               const std::string text =
                   read_if_possible(directory / name) + read_if_possible(directory / (name + ".lua"));
               return mentions(text, "MODULEPATH") || mentions(join(words(text), " "), "module use ");
           });
}

/// Directories end with a colon or a slash, and a remark such as "(default)" may follow a name.
Strings names_in_listing(const std::string& listing) {
    Strings names;
    for (const std::string& line : split(listing, '\n')) {
        const std::string name = line.substr(0, line.find_first_of(" ("));
        if (!name.empty() && !name.ends_with(':') && !name.ends_with('/') && !contains(names, name))
            names.push_back(name);
    }
    return names;
}

Strings with(Strings names, const std::string& name) {
    names.push_back(name);
    return names;
}

}  // namespace

ModuleTrials::ModuleTrials(const Environment& environment, const OtherTree* tree)
    : init_(find_module_init(environment)), bare_(bare_environment(environment)), login_(site_login(init_, bare_)) {
    const Strings admins_own = entries_of(bare_, "LOADEDMODULES");
    Shell shell(default_module_timeout);
    bare_ = load_modules({.init = init_, .purge = true, .tree = login_.tree}, shell, bare_).environment;
    for (const std::string& directory : entries_of(bare_, "MODULEPATH")) {
        if (!directory.starts_with('/') || !is_dir(directory) || contains(login_.module_path, directory)) continue;
        push_unique(names_cpu(directory) ? admins_tree_ : use_, directory);
    }
    if (tree != nullptr) {
        bare_ = with_tree(*tree, bare_);
        init_ = running_module_init(bare_, init_);  // The site's own script would choose this machine's tree again.
        const Strings kept = entries_of(load({}).environment, "MODULEPATH");
        if (has_any(tree->directories, [&](const auto& pair) { return !contains(kept, pair.second); })) return;
    }

    find_names(admins_own);
    // Only Lmod has `spider`, which sees through a hierarchy of any depth.
    for (const std::string& name : names_in_listing(output_of({}, {"-t", "spider"}))) push_unique(names_, name);
}

void ModuleTrials::find_names(const Strings& admins_own) {
    struct View {
        LoadedModules loaded;
        Strings names;
        Strings added;  ///< The names that the last of `loaded` has brought into view.
    };
    names_ = available_after({});
    int hidden_left = hidden_openers_tried;
    for (std::deque<View> views{{{{}, bare_}, names_, names_}}; !views.empty(); views.pop_front()) {
        const View& view = views.front();
        for (auto opener = view.added.rbegin(); opener != view.added.rend(); ++opener) {  // The newest is listed last.
            if (!contains(admins_own, *opener) && !may_open_more(*opener, view.loaded.environment)) continue;
            if (!view.loaded.names.empty() && --hidden_left < 0) return;
            const auto opened = opened_by(view.loaded, *opener);
            if (!opened) continue;
            const Strings names = available_after(opened->names);
            const Strings added = except(names, view.names);
            for (const std::string& name : added) {
                push_unique(names_, name);
                push_unique(shown_by_[name], *opener);
            }
            if (opened->names.size() < deepest_hierarchy) views.push_back({*opened, names, added});
        }
    }
}

std::string ModuleTrials::output_of(const Strings& loaded, const Strings& arguments) const try {
    constexpr std::string_view script = R"sh(. "${gpuenv_arguments[0]}"
if [ -n "${gpuenv_arguments[1]}" ]; then module load ${gpuenv_arguments[1]} || exit; fi
module "${gpuenv_arguments[@]:2}" 2>&1 </dev/null | cat)sh";
    Strings all{init_, join(loaded, " ")};
    all.insert(all.end(), arguments.begin(), arguments.end());
    return Shell(default_module_timeout).effects_of(script, all, bare_, "`module`").output;
} catch (const Error&) {
    return "";
}

Strings ModuleTrials::available_after(const Strings& loaded) const {
    return names_in_listing(output_of(loaded, {"-t", "avail"}));
}

LoadedModules ModuleTrials::load(const Strings& names) const {
    Shell shell(default_module_timeout);
    return {names, load_modules({.init = init_, .use = use_, .load = names}, shell, bare_).environment};
}

std::optional<LoadedModules> ModuleTrials::opened_by(const LoadedModules& before, const std::string& name) const try {
    const LoadedModules after = load(with(before.names, name));
    const Strings added =
        except(entries_of(after.environment, "MODULEPATH"), entries_of(before.environment, "MODULEPATH"));
    return added.empty() ? std::nullopt : std::optional(after);
} catch (const Error&) {
    return std::nullopt;
}

Strings ModuleTrials::possible_prerequisites(const std::string& name, const std::string& error) const {
    Strings found = shown_by_.contains(name) ? shown_by_.at(name) : Strings();
    const std::string where_it_is = mentions(error, "spider") ? output_of({}, {"spider", name}) : "";
    const std::string said = join({error, where_it_is}, " ");
    for (const std::string& word : words(said, "\"'`(),")) {
        const auto is_it = [&](const std::string& module) { return is_meant_by(module, word); };
        if (!is_it(name) && has_any(names_, is_it) && !contains(found, word)) found.push_back(word);
    }
    return found;
}

/// `waiting` holds the modules for whose sake `name` is tried.
std::optional<LoadedModules> ModuleTrials::search(const Strings& loaded, const std::string& name, Strings waiting) {
    if (--trials_left_ < 0) return std::nullopt;
    Strings candidates;
    try {
        return load(with(loaded, name));
    } catch (const Error& error) {
        candidates = possible_prerequisites(name, error.what());
    }
    for (const std::string& candidate : candidates) {
        if (contains(loaded, candidate) || contains(waiting, candidate)) continue;
        const auto before = search(loaded, candidate, with(waiting, name));
        if (auto all = before ? search(before->names, name, waiting) : std::nullopt) return all;
        waiting.push_back(candidate);  // It did not help.
    }
    return std::nullopt;
}

std::optional<LoadedModules> ModuleTrials::load_after(const Strings& loaded, const std::string& name) {
    trials_left_ = trials_for_one_module;
    auto found = search(loaded, name, {});
    // A word in an error may have been a module's name by chance.
    for (std::size_t index = loaded.size(); found && index + 1 < found->names.size();) {
        Strings fewer = found->names;
        fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(index));
        try {
            found = load(fewer);
        } catch (const Error&) {
            ++index;
        }
    }
    return found;
}

}  // namespace gpuenv::setup
