#pragma once

// The JSON files that gpuenv stores. All are at format 1. An unknown field is skipped and a missing one keeps its
// default, so a field can be added without a new format.

#include "base/error.hpp"
#include "base/json.hpp"

namespace gpuenv {

inline constexpr int stored_format = 1;
inline constexpr const char* bad_field = "it is damaged: a field is missing or wrong";

inline void require_fields(const nlohmann::json& object, std::initializer_list<const char*> names) {
    if (!object.is_object() || !std::ranges::all_of(names, [&](const char* name) { return object.contains(name); }))
        fail("{}", bad_field);
}

template <typename T>
void read_field(const nlohmann::json& object, const char* name, T& field) {
    const auto found = object.find(name);
    if (found == object.end()) return;
    if (std::is_integral_v<T> && found->is_number_float()) fail("{}", bad_field);
    found->get_to(field);
}

/// Throws with the cause if the text is damaged, or is in a later format.
template <typename T>
T decode_stored(std::string_view text) try {
    const auto document = nlohmann::json::parse(text);
    int version = stored_format;
    read_field(document, "version", version);
    if (version > stored_format) fail("a newer gpuenv wrote it, in a format that this gpuenv does not know");
    if (version < stored_format) fail("{}", bad_field);
    return document.get<T>();
} catch (const nlohmann::json::parse_error&) {
    fail("it is damaged: it is not JSON");
} catch (const nlohmann::json::exception&) {
    fail("{}", bad_field);
}

template <typename T>
std::optional<T> decode_if_possible(std::string_view text) try {
    return decode_stored<T>(text);
} catch (const Error&) {
    return std::nullopt;
}

}  // namespace gpuenv

#define GPUENV_LIST(...) {__VA_ARGS__}
#define GPUENV_READ_FIELD(field) gpuenv::read_field(object, #field, value.field);

/// `needed` lists in parentheses the fields that must be there, because their default would hide a fault or invent one.
/// nlohmann's own macro for defaults has no such list, and came only with 3.11.
#define GPUENV_STORED_TYPE(Type, needed, ...)                                                                   \
    inline void to_json(nlohmann::json& nlohmann_json_j, const Type& nlohmann_json_t) {                         \
        NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__);                                                     \
    }                                                                                                           \
    inline void from_json(const nlohmann::json& object, Type& value) { /* NOLINT(bugprone-macro-parentheses) */ \
        gpuenv::require_fields(object, GPUENV_LIST needed);                                                     \
        NLOHMANN_JSON_PASTE(GPUENV_READ_FIELD, __VA_ARGS__);                                                    \
    }
