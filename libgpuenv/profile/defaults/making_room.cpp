#include "profile/defaults/making_room.hpp"

#include <array>

#include "config/config.hpp"
#include "env/active_profile.hpp"
#include "env/shell_code.hpp"
#include "env/undo.hpp"
#include "profile/defaults/following.hpp"
#include "profile/defaults/giving_up.hpp"
#include "profile/modules/inherited_tree.hpp"
#include "profile/modules/module_conflicts.hpp"
#include "profile/toolchain/toolchain.hpp"

namespace gpuenv {
namespace {

constexpr std::array load_verbs{"load", "add", "try-load", "try-add", "try_load", "load-any", "add-any", "load_any"};
constexpr std::array unload_verbs{"unload", "rm", "del", "remove"};
constexpr std::array swap_verbs{"swap", "switch", "sw"};

/// Environment Modules gets `ml NAME` as it was typed. A trial must not repeat a command that writes, such as `save`.
bool is_ml_load(const Strings& words) {
    constexpr std::array other_verbs{"avail",  "av",     "list",  "show",   "display", "help",   "whatis",
                                     "search", "spider", "purge", "unload", "rm",      "del",    "remove",
                                     "use",    "unuse",  "reset", "reload", "refresh", "clear",  "config",
                                     "edit",   "source", "s",     "r",      "restore", "disable"};
    constexpr std::array other_starts{"save", "stash", "init", "cache", "is-", "info-"};
    return words.size() > 1 && words.front() == "ml" && !contains(other_verbs, words[1]) &&
           !starts_with_any(words[1], other_starts);
}

/// One `module` command of a script, on trial.
class RoomMaker {
public:
    RoomMaker(const Strings& arguments, const ActiveProfile& active, const Environment& environment)
        : arguments_(arguments),
          active_(active),
          now_(environment),
          init_(running_module_init(environment, active.module_init)) {
        std::copy_if(arguments.begin(), arguments.end(), std::back_inserter(words_),
                     [](const std::string& word) { return !word.starts_with('-'); });
        if (const auto change = active.changes.find("LOADEDMODULES"); change != active.changes.end()) {
            const Strings before = entries_of(change->second.before);
            ours_ = except(except(active.modules, before), modules_lost(active, loaded_modules(environment)));
            displaced_ = except(before, entries_of(change->second.after));
        }
    }

    /// Whether the command would load anything without the default, which then has to leave it that way.
    bool try_without_default() {
        if (ours_.empty() || !(has_verb(load_verbs) || has_verb(swap_verbs) || is_ml_load(words_))) return false;
        bare_ = without(ours_);
        const auto loads_something = [&](const Strings& arguments) {
            wanted_ = try_module_command(init_, arguments, shell_, bare_);
            chosen_ = except(loaded_modules(wanted_.environment), loaded_modules(bare_));
            return !chosen_.empty();
        };
        // Lmod cannot swap out a module that only the default has loaded.
        return loads_something(arguments_) || (has_verb(swap_verbs) && loads_something({"load", words_.back()}));
    }

    /// If the command unloads modules: those of the default's that need them.
    Strings dependents_of_unloaded() {
        Strings unloaded = loaded_modules(now_);
        std::erase_if(unloaded, [&](const std::string& module) {
            return !has_any(words_, [&](const std::string& word) { return is_meant_by(module, word); });
        });
        const Strings staying = except(ours_, unloaded);
        if (!has_verb(unload_verbs) || unloaded.empty() || staying.empty()) return {};
        Strings dependents;
        Environment rest = without(ours_);
        rest = load_modules({.init = init_, .unload = except(unloaded, ours_)}, shell_, rest).environment;
        for (const std::string& module : staying) {
            const auto loaded = try_modules({.init = init_, .load = {module}}, shell_, rest);
            if (loaded && except(unloaded, loaded_modules(loaded->environment)) == unloaded) {
                rest = loaded->environment;
            } else {
                dependents.push_back(module);
            }
        }
        return dependents;
    }

    /// With no command: the default's modules that are a part of its toolchain, or that need one.
    Strings toolchain_modules() {
        gives_up_toolkit_ = true;
        if (ours_.empty()) return {};
        wanted_.environment = bare_ = without(ours_);
        return unfit_modules("");
    }

    /// The default's modules that the script has now asked for itself.
    [[nodiscard]] Strings adopted() const { return ours_in(chosen_); }
    [[nodiscard]] Changes script_changes() const { return changes_between(bare_, wanted_.environment); }

    Strings modules_in_the_way() {
        const auto toolkit = toolkit_from_modules(chosen_, bare_, wanted_.environment);
        gives_up_toolkit_ = toolkit && !active_.toolkit.empty() && !same_file(toolkit->root, active_.toolkit);
        const auto in_place = gives_up_toolkit_ ? std::nullopt : result_without({});
        if (in_place && has_modules(*in_place, ours_, now_)) return {};

        const auto own_toolkit = toolkit_from_modules(ours_, bare_, now_);
        Strings unfit = unfit_modules(own_toolkit ? own_toolkit->root : "");
        if (result_without(unfit)) return unfit;
        // A conflict that only the script's module declares.
        const auto is_enough = [&](const Strings& more) { return result_without(ours_in(unfit, more)).has_value(); };
        if (!is_enough(ours_)) return {};
        Strings leaving = ours_in(unfit, fewest_of(except(ours_, unfit), is_enough));
        if (!own_toolkit || toolkit_from_modules(except(ours_, leaving), bare_, without(leaving))) return leaving;
        gives_up_toolkit_ = true;
        return ours_in(leaving, unfit_modules(""));
    }

    [[nodiscard]] bool gives_up_toolkit() const { return gives_up_toolkit_; }

    /// A swap takes its own operand away.
    Environment room_without(Strings modules) {
        if (has_verb(swap_verbs) && words_.size() > 2) {
            const std::string& swapped = words_[words_.size() - 2];
            std::erase_if(modules, [&](auto& module) { return is_meant_by(module, swapped); });
        }
        return without(modules);
    }

private:
    template <typename Verbs>
    [[nodiscard]] bool has_verb(const Verbs& verbs) const {
        const std::size_t place = !words_.empty() && words_.front() == "ml" ? 1 : 0;
        return words_.size() > place + 1 && contains(verbs, words_[place]);
    }

    /// Those of the default's modules that are in either list, in the order in which they were loaded.
    [[nodiscard]] Strings ours_in(const Strings& some, const Strings& others = {}) const {
        return except(ours_, except(except(ours_, some), others));
    }

    /// Those that would not have been loaded, had the job run the command before it was submitted.
    Strings unfit_modules(const Path& toolkit) {
        const FittedModules fitted = load_fitting({.init = init_, .load = ours_}, toolkit, gives_up_toolkit_,
                                                  {wanted_.environment, loaded_modules(wanted_.environment)}, shell_);
        gives_up_toolkit_ = fitted.has_given_up_toolkit;
        return fitted.left_out;
    }

    /// What the default displaced comes back, since the script may count on it.
    Environment without(const Strings& modules) {
        if (modules.empty()) return now_;
        Strings back = displaced_;
        std::erase_if(back, [&](const std::string& old) {
            return !has_any(modules, [&](auto& module) { return module_stem(module) == module_stem(old); });
        });
        return load_modules({.init = init_, .load = back, .unload = modules}, shell_, now_).environment;
    }

    /// Nothing unless the command then loads what it does without the default, and fails no more than it does there.
    std::optional<Environment> result_without(const Strings& modules) {
        const auto [result, succeeded] = try_module_command(init_, arguments_, shell_, room_without(modules));
        const bool is_as_wanted = has_modules(result, loaded_modules(wanted_.environment), wanted_.environment);
        return is_as_wanted && (succeeded || !wanted_.succeeded) ? std::optional(result) : std::nullopt;
    }

    const Strings& arguments_;
    const ActiveProfile& active_;
    const Environment& now_;
    Path init_;
    Shell shell_{default_module_timeout, rounds_for_trials};
    Strings words_;         ///< The arguments that are no options.
    Strings ours_;          ///< The default's modules that are still loaded.
    Strings displaced_;     ///< The automatic modules that they replaced.
    Environment bare_;      ///< Without them.
    CommandResult wanted_;  ///< After the command has run there.
    Strings chosen_;        ///< What it loaded there.
    bool gives_up_toolkit_ = false;
};

/// Those of the entries that the script's command would add which the default has added already go where the command
/// would put them. They are the job's from now on.
void hand_over_entries(const Change& by_script, Change& by_default, Strings& list) {
    const Strings old = entries_of(by_script.before);
    const Strings wanted = entries_of(by_script.after);
    const Strings others = except(entries_of(by_default.after), except(wanted, old));
    const Strings handed = except(except(entries_of(by_default.after), others), entries_of(by_default.before));
    const auto first_old = std::find_first_of(wanted.begin(), wanted.end(), old.begin(), old.end());
    Strings front(wanted.begin(), first_old);
    std::erase_if(front, [&](const std::string& entry) { return !contains(handed, entry); });
    list = except(list, front);
    list.insert(list.begin(), front.begin(), front.end());
    by_default.after = list_of(except(entries_of(by_default.after), handed));
}

/// A module system does nothing for a module that is loaded. So this does what the script's command would have done
/// for those of the default's `modules` that it asks for.
void hand_over(const Strings& modules, const Changes& script_changes, ActiveProfile& active, Environment& environment) {
    active.modules = except(active.modules, modules);
    Change& loaded = active.changes.at("LOADEDMODULES");
    loaded.after = join(except(entries_of(loaded.after), modules), ":");
    for (const auto& [name, change] : script_changes) {
        const auto found = active.changes.find(name);
        if (found == active.changes.end() || is_module_bookkeeping(name)) continue;
        if (is_search_path(name)) {
            Strings list = entries_of(environment, name);
            hand_over_entries(change, found->second, list);
            assign(environment, name, list_of(list));
        } else if (change.after == found->second.after) {
            assign(environment, name, change.after);
            active.changes.erase(found);
        }
    }
}

/// Unloading a module unsets its variables, whoever set them last and whatever they were before.
void take_unloading(const Environment& room, ActiveProfile& active, Environment& environment) {
    for (auto [name, value] : difference(environment, room)) {
        const bool is_bookkeeping = is_module_bookkeeping(name);
        // The trial's shell read the init script, which the script's own shell is not asked to do.
        if ((is_bookkeeping && exported_function(name)) || name == "BASH_ENV") continue;
        const auto found = active.changes.find(name);
        if (found != active.changes.end() && !is_bookkeeping) {
            Change& change = found->second;
            if (is_search_path(name)) {
                const Strings gone = except(entries_of(environment, name), entries_of(value));
                change.after = list_of(except(entries_of(change.after), gone));
            } else if (lookup(environment, name) != change.after || contains(active.set_by_script, name)) {
                continue;
            } else {
                if (!value) value = change.before;
                active.changes.erase(found);
            }
        }
        assign(environment, name, value);
    }
}

/// `find_leaving` says which of the default's modules must go.
template <typename Find>
void give_way(const Strings& arguments, ActiveProfile& active, Environment& environment, Find find_leaving) {
    ActiveProfile changed = active;
    Environment plain = environment;
    stop_following(changed, plain);
    RoomMaker trial(arguments, changed, plain);
    const Strings leaving = find_leaving(trial);
    const Strings adopted = trial.adopted();
    if (leaving.empty() && adopted.empty() && !trial.gives_up_toolkit()) return;

    take_unloading(trial.room_without(leaving), changed, plain);
    if (!adopted.empty()) hand_over(adopted, trial.script_changes(), changed, plain);
    changed.modules = except(changed.modules, leaving);
    changed.left_out.insert(changed.left_out.end(), leaving.begin(), leaving.end());
    if (trial.gives_up_toolkit()) changed.left_out.emplace_back(toolkit_key);
    write_active_profile(changed, plain);
    follow_script(changed, plain);
    active = changed;
    environment = plain;
}

}  // namespace

void make_room(const Strings& arguments, ActiveProfile& active, Environment& environment) {
    offer_inherited_tree(arguments, active, environment);
    give_way(arguments, active, environment, [](RoomMaker& trial) {
        return trial.try_without_default() ? trial.modules_in_the_way() : trial.dependents_of_unloaded();
    });
}

void follow_with_modules(ActiveProfile& active, Environment& environment) {
    follow_script(active, environment);
    if (!is_under_default(environment) || !has_other_toolkit(active) || active.modules.empty() ||
        contains(active.left_out, toolkit_key))
        return;
    give_way({}, active, environment, [](RoomMaker& trial) { return trial.toolchain_modules(); });
}

void give_way_like(const ActiveProfile& there, ActiveProfile& active, Environment& environment) {
    Strings leaving = active.modules;
    std::erase_if(leaving, [&](const std::string& module) {
        return !contains(there.left_out, module) || !contains(split(there.first_loaded, ':'), module);
    });
    if (!leaving.empty()) {
        const Strings no_command;
        take_unloading(RoomMaker(no_command, active, environment).room_without(leaving), active, environment);
        active.modules = except(active.modules, leaving);
        active.left_out.insert(active.left_out.end(), leaving.begin(), leaving.end());
    }
    if (!there.toolkit.empty() && contains(there.left_out, toolkit_key)) push_unique(active.left_out, toolkit_key);
}

}  // namespace gpuenv
