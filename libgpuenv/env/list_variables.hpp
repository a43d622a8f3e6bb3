#pragma once

#include "env/environment.hpp"

namespace gpuenv {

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
