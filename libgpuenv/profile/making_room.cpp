#include "profile/making_room.hpp"

#include <array>

#include "config/config.hpp"
#include "env/shell_code.hpp"
#include "profile/following.hpp"
#include "profile/giving_up.hpp"
#include "profile/module_conflicts.hpp"
#include "profile/toolchain.hpp"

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
           !has_any(other_starts, [&](const char* start) { return words[1].starts_with(start); });
}

/// One `module` command of a script, on trial.
class RoomMaker {
public:
    RoomMaker(const Strings& arguments, const UndoRecord& record, const Environment& environment)
        : arguments_(arguments),
          record_(record),
          now_(environment),
          init_(running_module_init(environment, record.module_init)) {
        std::copy_if(arguments.begin(), arguments.end(), std::back_inserter(words_),
                     [](const std::string& word) { return !word.starts_with('-'); });
        if (const auto change = record.changes.find("LOADEDMODULES"); change != record.changes.end()) {
            const Strings before = entries_of(change->second.before);
            ours_ = except(except(record.modules, before), modules_lost(record, loaded_modules(environment)));
            displaced_ = except(before, entries_of(change->second.after));
        }
    }

    /// Whether the command would work without the default, which then has to leave it that way.
    bool try_without_default() {
        if (ours_.empty() || !(has_verb(load_verbs) || has_verb(swap_verbs) || is_ml_load(words_))) return false;
        bare_ = without(ours_);
        // Lmod cannot swap out a module that only the default has loaded.
        const auto wanted = try_command(has_verb(swap_verbs) ? Strings{"load", words_.back()} : arguments_, bare_);
        if (!wanted) return false;
        wanted_ = *wanted;
        chosen_ = except(loaded_modules(wanted_), loaded_modules(bare_));
        return true;
    }

    /// If the command unloads some of the default's modules: the others that need them.
    Strings dependents_of_unloaded() {
        Strings staying = ours_;
        std::erase_if(staying, [&](const std::string& module) {
            return has_any(words_, [&](const std::string& word) { return (module + "/").starts_with(word + "/"); });
        });
        if (!has_verb(unload_verbs) || staying == ours_) return {};
        Strings dependents;
        Environment rest = without(ours_);
        for (const std::string& module : staying) {
            const auto loaded = try_modules({.init = init_, .load = {module}}, shell_, rest);
            if (loaded && except(ours_in(loaded_modules(loaded->environment)), staying).empty()) {
                rest = loaded->environment;
            } else {
                dependents.push_back(module);
            }
        }
        return dependents;
    }

    /// The default's modules that the script has now asked for itself.
    [[nodiscard]] Strings adopted() const { return ours_in(chosen_); }
    [[nodiscard]] Patch script_changes() const { return difference(bare_, wanted_); }

    Strings modules_in_the_way() {
        const auto toolkit = toolkit_from_modules(chosen_, bare_, wanted_);
        gives_up_toolkit_ = toolkit && !record_.toolkit.empty() && !same_file(toolkit->root, record_.toolkit);
        const auto in_place = gives_up_toolkit_ ? std::nullopt : result_without({});
        if (in_place && has_modules(*in_place, ours_, now_)) return {};

        const auto own_toolkit = toolkit_from_modules(ours_, bare_, now_);
        const Strings unfit = unfit_modules(own_toolkit ? own_toolkit->root : "");
        if (result_without(unfit)) return unfit;
        // A conflict that only the script's module declares.
        const auto is_enough = [&](const Strings& more) { return result_without(ours_in(unfit, more)).has_value(); };
        if (!is_enough(ours_)) return {};
        const Strings leaving = ours_in(unfit, fewest_of(except(ours_, unfit), is_enough));
        if (!own_toolkit || toolkit_from_modules(except(ours_, leaving), bare_, without(leaving))) return leaving;
        gives_up_toolkit_ = true;
        return ours_in(leaving, unfit_modules(""));
    }

    [[nodiscard]] bool gives_up_toolkit() const { return gives_up_toolkit_; }

    /// A swap takes its own operand away.
    Environment room_without(Strings modules) {
        if (has_verb(swap_verbs) && words_.size() > 2) {
            const std::string& swapped = words_[words_.size() - 2];
            std::erase_if(modules, [&](auto& module) { return (module + "/").starts_with(swapped + "/"); });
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
                                                  {wanted_, loaded_modules(wanted_)}, shell_);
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

    std::optional<Environment> try_command(const Strings& arguments, const Environment& environment) {
        return try_module_command(init_, arguments, shell_, environment);
    }

    /// Nothing unless the command then loads what it does without the default.
    std::optional<Environment> result_without(const Strings& modules) {
        auto result = try_command(arguments_, room_without(modules));
        return result && has_modules(*result, loaded_modules(wanted_), wanted_) ? result : std::nullopt;
    }

    const Strings& arguments_;
    const UndoRecord& record_;
    const Environment& now_;
    Path init_;
    Shell shell_{default_module_timeout, rounds_for_trials};
    Strings words_;       ///< The arguments that are no options.
    Strings ours_;        ///< The default's modules that are still loaded.
    Strings displaced_;   ///< The automatic modules that they replaced.
    Environment bare_;    ///< Without them.
    Environment wanted_;  ///< After the command has run there.
    Strings chosen_;      ///< What it loaded there.
    bool gives_up_toolkit_ = false;
};

/// What the script's module does is the job's own from now on, even where the default did the same.
void hand_over(const Strings& modules, const Patch& script_changes, UndoRecord& record) {
    record.modules = except(record.modules, modules);
    Change& loaded = record.changes.at("LOADEDMODULES");
    loaded.after = join(except(entries_of(loaded.after), modules), ":");
    for (const auto& [name, value] : script_changes) {
        const auto found = record.changes.find(name);
        if (found == record.changes.end() || is_module_bookkeeping(name)) continue;
        Change& change = found->second;
        if (is_search_path(name)) {
            const Strings defaults_own =
                except(except(entries_of(change.after), entries_of(value)), entries_of(change.before));
            change.before = list_of(except(entries_of(change.after), defaults_own));
        } else if (value == change.after) {
            record.changes.erase(found);
        }
    }
}

/// Unloading a module unsets its variables, whoever set them last and whatever they were before.
void take_unloading(const Environment& room, UndoRecord& record, Environment& environment) {
    for (auto [name, value] : difference(environment, room)) {
        const bool is_bookkeeping = is_module_bookkeeping(name);
        // The trial's shell read the init script, which the script's own shell is not asked to do.
        if ((is_bookkeeping && exported_function(name)) || name == "BASH_ENV") continue;
        const auto found = record.changes.find(name);
        if (found != record.changes.end() && !is_bookkeeping) {
            Change& change = found->second;
            if (is_search_path(name)) {
                const Strings gone = except(entries_of(environment, name), entries_of(value));
                change.after = list_of(except(entries_of(change.after), gone));
            } else if (lookup(environment, name) != change.after) {
                continue;
            } else {
                if (!value) value = change.before;
                record.changes.erase(found);
            }
        }
        assign(environment, name, value);
    }
}

}  // namespace

void make_room(const Strings& arguments, UndoRecord& record, Environment& environment) {
    UndoRecord changed = record;
    Environment plain = environment;
    stop_following(changed, plain);
    RoomMaker trial(arguments, changed, plain);
    const Strings leaving = trial.try_without_default() ? trial.modules_in_the_way() : trial.dependents_of_unloaded();
    const Strings adopted = trial.adopted();
    if (leaving.empty() && adopted.empty()) return;

    const Environment room = trial.room_without(leaving);
    if (!adopted.empty()) hand_over(adopted, trial.script_changes(), changed);
    take_unloading(room, changed, plain);
    changed.modules = except(changed.modules, leaving);
    changed.left_out.insert(changed.left_out.end(), leaving.begin(), leaving.end());
    if (trial.gives_up_toolkit()) changed.left_out.emplace_back(toolkit_key);
    write_record(changed, plain);
    follow_script(changed, plain);
    record = changed;
    environment = plain;
}

}  // namespace gpuenv
