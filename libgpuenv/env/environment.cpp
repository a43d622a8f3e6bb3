#include "env/environment.hpp"

#include <fmt/format.h>

namespace gpuenv {

Value lookup(const Environment& environment, std::string_view name) {
    const auto found = environment.find(name);
    return found == environment.end() ? Value() : found->second;
}

void assign(Environment& environment, const std::string& name, const Value& value) {
    if (value) {
        environment[name] = *value;
    } else {
        environment.erase(name);
    }
}

Patch difference(const Environment& from, const Environment& to) {
    Patch patch;
    auto old = from.begin();  // Both are sorted, so one pass does it.
    for (const auto& [name, value] : to) {
        for (; old != from.end() && old->first < name; ++old) patch[old->first] = std::nullopt;
        const bool existed = old != from.end() && old->first == name;
        if (!existed || old->second != value) patch[name] = value;
        if (existed) ++old;
    }
    for (; old != from.end(); ++old) patch[old->first] = std::nullopt;
    return patch;
}

Environment patched(Environment environment, const Patch& patch) {
    for (const auto& [name, value] : patch) assign(environment, name, value);
    return environment;
}

void add_patch(Patch& patch, const Patch& later) {
    for (const auto& [name, value] : later) patch[name] = value;
}

Environment read_environment(const char* const* entries) {
    Environment environment;
    for (; entries != nullptr && *entries != nullptr; ++entries) {
        const std::string_view entry = *entries;
        const std::size_t equals = entry.find('=');
        if (equals != std::string_view::npos && equals > 0) {
            environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
        }
    }
    return environment;
}

Strings to_entries(const Environment& environment) {
    Strings entries;
    for (const auto& [name, value] : environment) entries.push_back(fmt::format("{}={}", name, value));
    return entries;
}

std::string serialize(const Patch& patch) {
    std::string bytes;
    for (const auto& [name, value] : patch) {
        bytes += name;
        if (value) bytes.append("=").append(*value);
        bytes += '\0';
    }
    return bytes;
}

Patch parse_patch(std::string_view bytes) {
    Patch patch;
    for (const std::string& entry : split(bytes, '\0')) {
        const std::size_t equals = entry.find('=');
        if (entry.empty() || equals == 0) continue;
        patch[entry.substr(0, equals)] = equals == std::string::npos ? Value() : entry.substr(equals + 1);
    }
    return patch;
}

std::string serialize(const Environment& environment) {
    return serialize(difference({}, environment));
}

Environment parse_environment(std::string_view bytes) {
    return patched({}, parse_patch(bytes));
}

bool is_search_path(std::string_view name) {
    return (name.ends_with("PATH") && name != "CUDA_PATH") || name == "LD_PRELOAD";
}

bool is_flag_list(std::string_view name) {
    return name.ends_with("FLAGS");
}

Strings entries_of(const Value& list) {
    return split(list.value_or(""), ':');
}

Strings entries_of(const Environment& environment, std::string_view name) {
    return entries_of(lookup(environment, name));
}

Value list_of(const Strings& entries) {
    return entries.empty() ? Value() : join(entries, ":");
}

}  // namespace gpuenv
