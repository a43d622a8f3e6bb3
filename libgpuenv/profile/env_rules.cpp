#include "profile/env_rules.hpp"

#include <set>

#include "env/expansion.hpp"

namespace gpuenv {

using Action = EnvRule::Action;

namespace {

// Linux usually gives a command 2 MiB for its whole environment, and GPUENV_UNDO holds each value a second time.
constexpr std::size_t total_expansion_limit = std::size_t{512} << 10U;

/// Without repeats, and without the empty entry, which would mean the current directory.
Strings new_entries(const Strings& entries, std::set<std::string> present) {
    Strings found;
    for (const std::string& entry : entries) {
        if (!entry.empty() && present.insert(entry).second) found.push_back(entry);
    }
    return found;
}

/// All at once, because a variable can expand to very many entries. `prepend` moves those that are there already.
void add_entries(const EnvRule& rule, const Strings& entries, EnvBuilder& builder) {
    Strings list = builder.entries(rule.name);
    const bool appends = rule.action == Action::append;
    const Strings added = new_entries(entries, appends ? std::set(list.begin(), list.end()) : std::set<std::string>());
    if (added.empty()) return;
    std::erase_if(list, [moved = std::set(added.begin(), added.end())](auto& entry) { return moved.contains(entry); });
    list.insert(appends ? list.end() : list.begin(), added.begin(), added.end());
    builder.set(rule.name, join(list, ":"));
}

}  // namespace

std::string EnvRules::expanded(const std::string& text, const EnvBuilder& builder) const {
    if (!mentions(text, "${")) return text;
    std::string result = expand(text, builder.now(), builder.origin(), known_);
    expanded_size_ += result.size();
    if (expanded_size_ > total_expansion_limit) {
        fail(
            "{} is too long: the profile's values expand to more than the limit of {} KiB in all; use fewer or shorter "
            "variables",
            builder.origin(), total_expansion_limit >> 10U);
    }
    return result;
}

void EnvRules::apply_first(EnvBuilder& builder) {
    // Expanded once, and before any is set, so that "${X} more" adds to the job's X exactly once.
    for (const EnvRule& rule : rules_) {
        builder.set_origin(rule.origin);
        if (rule.action == Action::set) set_values_.emplace_back(&rule, expanded(rule.values.front(), builder));
    }
    for (const EnvRule& rule : rules_) {
        if (rule.action != Action::unset) continue;
        builder.set_origin(rule.origin);
        builder.set(rule.name, std::nullopt);
        unset_names_.push_back(rule.name);
    }
    apply_last(builder);
}

void EnvRules::apply_middle(EnvBuilder& builder) const {
    for (const EnvRule& rule : rules_) {
        builder.set_origin(rule.origin);
        switch (rule.action) {
            case Action::unset:
                // Unsetting a search path clears the job's entries, and leaves those that the profile then added.
                if (!is_search_path(rule.name)) builder.set(rule.name, std::nullopt);
                break;
            case Action::set_default:
                if (!builder.job().contains(rule.name) || contains(unset_names_, rule.name)) {
                    builder.set_overridable(rule.name, expanded(rule.values.front(), builder));
                }
                break;
            case Action::prepend:
            case Action::append: {
                Strings values;
                for (const std::string& value : rule.values) values.push_back(expanded(value, builder));
                add_entries(rule, split(join(values, ":"), ':'), builder);
                break;
            }
            case Action::set:
                break;
        }
    }
}

void EnvRules::apply_last(EnvBuilder& builder) const {
    for (const auto& [rule, value] : set_values_) {
        builder.set_origin(rule->origin);
        builder.set(rule->name, value);
    }
}

}  // namespace gpuenv
