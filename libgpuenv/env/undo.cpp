#include "env/undo.hpp"

#include "env/environment.hpp"

namespace gpuenv {
namespace {

Value undo_list(const Change& change, const std::string& current) {
    const Strings before = entries_of(change.before);
    const Strings after = entries_of(change.after);
    Strings list = except(split(current, ':'), except(after, before));

    // The profile may have moved the job's entries: they go back to their order, in the places that they now fill.
    // If the job has reordered them itself, its order stands.
    const auto own_entries = [&](Strings entries) {
        std::erase_if(entries, [&](auto& entry) { return !contains(before, entry) || !contains(list, entry); });
        return entries;
    };
    const Strings original = own_entries(before);
    if (own_entries(list) == own_entries(after) && own_entries(list).size() == original.size()) {
        auto next = original.begin();
        for (std::string& entry : list) {
            if (contains(before, entry)) entry = *next++;
        }
    }

    // Entries that the profile removed return, each ahead of the entry that followed it.
    auto position = list.end();
    for (auto entry = before.rbegin(); entry != before.rend(); ++entry) {
        const auto found = std::find(list.begin(), list.end(), *entry);
        if (found != list.end()) {
            position = found;
        } else if (!contains(after, *entry)) {
            position = list.insert(position, *entry);
        }
    }
    return list_of(list);
}

/// For flags such as XLA_FLAGS, where the job has added its own around the profile's.
Value undo_words(const Change& change, const std::string& current) {
    const std::size_t start = change.after ? current.find(*change.after) : std::string::npos;
    if (start == std::string::npos) return current;
    return join(words(std::string(current).replace(start, change.after->size(), change.before.value_or(""))), " ");
}

/// Whether the job has put entries around the profile's value.
bool is_extended_list(const Change& change, const std::string& current) {
    return change.after && mentions(":" + current + ":", ":" + *change.after + ":");
}

}  // namespace

Changes changes_between(const Environment& before, const Environment& after) {
    Changes changes;
    for (const auto& [name, value] : difference(before, after)) changes[name] = {lookup(before, name), value};
    return changes;
}

Environment undo(const Changes& changes, Environment environment) {
    for (const auto& [name, change] : changes) {
        const Value current = lookup(environment, name);
        if (current == change.after) {
            assign(environment, name, change.before);
        } else if (current && is_flag_list(name)) {
            assign(environment, name, undo_words(change, *current));
        } else if (current && (is_search_path(name) || is_extended_list(change, *current))) {
            assign(environment, name, undo_list(change, *current));
        }
    }
    return environment;
}

Changes not_set_by_script(const ActiveProfile& active, Changes changes) {
    std::erase_if(changes, [&](const auto& change) { return contains(active.set_by_script, change.first); });
    return changes;
}

Environment undo(const ActiveProfile& active, Environment environment) {
    environment = undo(not_set_by_script(active, active.followed_changes), std::move(environment));
    erase_active_profile(environment);
    return undo(not_set_by_script(active, active.changes), std::move(environment));
}

}  // namespace gpuenv
