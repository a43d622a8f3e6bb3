#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace gpuenv {

using Json = nlohmann::ordered_json;

/// On one line unless `indent` is given. Paths and drivers' messages need not be UTF-8, which is no reason to throw.
inline std::string json_text(const Json& document, int indent = -1) {
    return document.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <typename T>
Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json();
}

/// Null for empty text.
inline Json or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

}  // namespace gpuenv
