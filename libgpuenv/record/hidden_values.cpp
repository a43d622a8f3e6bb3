#include "record/hidden_values.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "config/catalog.hpp"
#include "config/config_reader.hpp"
#include "env/variables.h"
#include "launch/frozen_project.hpp"
#include "launch/saved_profile.hpp"

extern "C" {
#include "shadow/notes.h"
}

namespace gpuenv {
namespace {

constexpr std::size_t value_limit = 32768;
/// A shorter value, such as "1", is part of many others by chance.
constexpr std::size_t telling_length = 8;

/// 24 bits are enough to tell two values apart, and far too few to give a key away.
std::string digest_of(const std::string& name, const std::string& value) {
    const std::string text = name + "=" + value;
    const std::uint64_t hash = note_id(getuid(), {text.data(), text.size()});
    return fmt::format("{:06x}", (hash ^ (hash >> 24U) ^ (hash >> 48U)) & 0xFFFFFFU);
}

}  // namespace

HiddenValues::HiddenValues(const Environment& job) {
    Strings problems;
    if (const auto frozen = frozen_project(job)) rules_ = parse_project_profile(frozen->content, problems).env;
}

void HiddenValues::hide_settings(JobRecord& record) const {
    if (rules_.empty()) return;
    for (const EnvRule& rule : rules_) {
        std::string& digest = record.hidden_settings[rule.name];
        if (digest.empty()) record.left_out.push_back(rule.name);
        digest =
            digest_of(rule.name, fmt::format("{}{}{}", digest, static_cast<int>(rule.action), join(rule.values, ":")));
    }
    record.frozen_project.clear();
    auto config = saved_config({{saved_profile_variable, record.saved_profile}}, record.profile, record.partition);
    record.saved_profile.clear();
    if (!config) return;
    std::erase_if(config->profiles.begin()->second.env, [&](const EnvRule& rule) {
        return record.hidden_settings.contains(rule.name) && looks_like_file(rule.origin);
    });
    record.saved_profile = save_profile(*config, record.profile, record.partition, false).value_or("");
}

void HiddenValues::hide_all_variables(Program& program) {
    for (const auto& [name, value] : std::exchange(program.variables, {}))
        program.hidden_variables[name] = digest_of(name, value);
}

TextMap HiddenValues::hide_variables(TextMap& variables) const {
    TextMap digests;
    for (auto& [name, value] : variables) {
        const auto is_inside = [&whole = value](const std::string& part) {
            return part.size() >= telling_length && mentions(whole, part);
        };
        const auto may_have_set = [&, &own = name](const EnvRule& rule) {
            return rule.name == own || has_any(rule.values, is_inside);
        };
        if (mentions(value, "://") || has_any(rules_, may_have_set)) digests[name] = digest_of(name, value);
        // A list that is cut short would mislead.
        if (value.size() > value_limit) digests[name] = digest_of(name, value);
    }
    for (const auto& [name, digest] : digests) variables.erase(name);
    return digests;
}

}  // namespace gpuenv
