#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace gpuenv {

/// A process's environment, as a value. Names and values are bytes, not necessarily UTF-8.
using Environment = TextMap;

/// A variable's value, or nothing if it is unset.
using Value = std::optional<std::string>;

/// A change to an environment.
using Patch = std::map<std::string, Value, std::less<>>;

Value lookup(const Environment& environment, std::string_view name);
void assign(Environment& environment, const std::string& name, const Value& value);

Patch difference(const Environment& from, const Environment& to);
Environment patched(Environment environment, const Patch& patch);
/// Makes `patch` do what it did, and then what `later` does.
void add_patch(Patch& patch, const Patch& later);

/// From a null-terminated array such as `environ`. As with `getenv`, the first of a repeated name counts.
Environment read_environment(const char* const* entries);
/// NAME=value for each variable.
Strings to_entries(const Environment& environment);

/// The format of `env -0`: each NAME=value ends with a NUL. In a patch, a name alone is unset.
std::string serialize(const Patch& patch);
Patch parse_patch(std::string_view bytes);
std::string serialize(const Environment& environment);
Environment parse_environment(std::string_view bytes);

/// Whether by convention the variable is a list of places to search, with colons between them.
bool is_search_path(std::string_view name);
/// Whether it is a list of options, with spaces between them.
bool is_flag_list(std::string_view name);

/// The entries of a list with colons. An unset one has none.
Strings entries_of(const Value& list);
Strings entries_of(const Environment& environment, std::string_view name);
/// Unset if there are no entries.
Value list_of(const Strings& entries);

}  // namespace gpuenv
