#include "profile/env_rules.hpp"
#include "env/expansion.hpp"

namespace gpuenv {

using Action = EnvRule::Action;

std::string EnvRules::expanded(const std::string& text, const Draft& draft) const {
    if (text.find("${") == std::string::npos) return text;
    Environment visible = draft.now();
    visible.insert(known_.begin(), known_.end());
    return expand(text, visible, draft.origin());
}

void EnvRules::apply_first(Draft& draft) {
    // Expanded once, and before any is set, so that "${X} more" adds to the job's X exactly once.
    for (const EnvRule& rule : rules_) {
        draft.follow(rule.origin);
        if (rule.action == Action::set) set_values_.emplace_back(&rule, expanded(rule.values.front(), draft));
    }
    for (const EnvRule& rule : rules_) {
        if (rule.action != Action::unset) continue;
        draft.follow(rule.origin);
        draft.set(rule.name, std::nullopt);
        unset_names_.push_back(rule.name);
    }
    apply_last(draft);
}

void EnvRules::apply_middle(Draft& draft) const {
    for (const EnvRule& rule : rules_) {
        draft.follow(rule.origin);
        Strings values;
        const auto expand_values = [&] {
            for (const std::string& value : rule.values) values.push_back(expanded(value, draft));
            return split(join(values, ":"), ':');
        };
        switch (rule.action) {
            case Action::unset:
                // Unsetting a search path clears the job's entries, and leaves those that the profile then added.
                if (!is_search_path(rule.name)) draft.set(rule.name, std::nullopt);
                break;
            case Action::set_default:
                if (!draft.job().contains(rule.name) || contains(unset_names_, rule.name)) {
                    draft.suggest(rule.name, expanded(rule.values.front(), draft));
                }
                break;
            case Action::prepend: {
                const Strings entries = expand_values();
                std::for_each(entries.rbegin(), entries.rend(), [&](auto& entry) { draft.prepend(rule.name, entry); });
                break;
            }
            case Action::append:
                for (const std::string& entry : expand_values()) draft.append(rule.name, entry);
                break;
            case Action::set:
                break;
        }
    }
}

void EnvRules::apply_last(Draft& draft) const {
    for (const auto& [rule, value] : set_values_) {
        draft.follow(rule->origin);
        draft.set(rule->name, value);
    }
}

}  // namespace gpuenv
