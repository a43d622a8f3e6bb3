#include "record/record.hpp"

#include <nlohmann/json.hpp>

#include "env/state_codec.hpp"
#include "env/variables.h"

namespace gpuenv {
namespace {

/// Deeper than any saved profile, and far from the end of the stack.
constexpr int state_depth_limit = 16;

// NOLINTNEXTLINE(misc-no-recursion)
void put_json(std::string& text, std::string_view key, const nlohmann::json& value, int depth = 0) {
    if (value.is_structured() && depth < state_depth_limit) {
        state_codec::put(text, key);
        for (const auto& item : value.items())
            put_json(text, value.is_array() ? "" : item.key(), item.value(), depth + 1);
        text += state_codec::closing;
    } else if (value.is_string()) {
        state_codec::put(text, key, value.get<std::string>());
    } else if (value.is_boolean()) {
        state_codec::put(text, key, value.get<bool>() ? "1" : "0");
    } else if (value.is_number()) {
        state_codec::put(text, key, value.dump());
    }
}

std::string state_from_json(const nlohmann::json& document) {
    std::string text;
    put_json(text, state_codec::format_number, document);
    return text;
}

}  // namespace

// The first records hold the saved profile as percent-encoded JSON with the same keys, and the project as
// "PATH@CONTENT@job".
Environment state_of(const JobRecord& record) {
    std::string saved = record.saved_profile;
    if (saved.starts_with('%'))
        saved = state_from_json(nlohmann::json::parse(percent_decode(saved).value_or(""), nullptr, false));
    std::string project = record.frozen_project;
    if (const Strings parts = split(project, '@'); project.starts_with('/') && parts.size() == 3) {
        const nlohmann::json content{{"file", percent_decode(parts[0]).value_or("")},
                                     {"text", percent_decode(parts[1]).value_or("")}};
        project = state_from_json({{"content", content}, {"is_submitted", parts[2] == "job"}});
    }
    Environment state{{saved_profile_variable, saved}, {frozen_project_variable, project}};
    std::erase_if(state, [](const auto& variable) { return variable.second.empty(); });
    return state;
}

}  // namespace gpuenv
