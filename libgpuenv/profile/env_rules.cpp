#include "profile/env_rules.hpp"
#include "env/expansion.hpp"

namespace gpuenv {

using Action = EnvRule::Action;

std::string EnvRules::expanded(const std::string& text, const EnvBuilder& builder) const {
    if (text.find("${") == std::string::npos) return text;
    Environment visible = builder.now();
    visible.insert(known_.begin(), known_.end());
    return expand(text, visible, builder.origin());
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
        Strings values;
        const auto expand_values = [&] {
            for (const std::string& value : rule.values) values.push_back(expanded(value, builder));
            return split(join(values, ":"), ':');
        };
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
            case Action::prepend: {
                const Strings entries = expand_values();
                std::for_each(entries.rbegin(), entries.rend(),
                              [&](auto& entry) { builder.prepend(rule.name, entry); });
                break;
            }
            case Action::append:
                for (const std::string& entry : expand_values()) builder.append(rule.name, entry);
                break;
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
