#pragma once

#include <string>
#include <string_view>

#include "doctor/finding.hpp"
#include "doctor/inspection.hpp"

namespace gpuenv::doctor {

/// The library that ought to have had a missing symbol or version. Null if that cannot be told.
LibraryRef suspect_for(const LinkFailure& failure, const Inspection& inspection);

/// The environment's own copy of a library that was found elsewhere.
std::optional<Path> own_copy_of(const Library& library, const Inspection& inspection);

// What a finding is filed under, so that a later diagnosis can see that an earlier one explained it.

/// The entry of a variable that brought it, or else its file.
Cause cause_of(const Library& library);
Cause cause_of(const LinkFailure& failure, const Inspection& inspection);

bool is_torch_symbol(std::string_view symbol);

/// With a C++ name as it was written, and shortened.
std::string readable_symbol(const std::string& symbol);

}  // namespace gpuenv::doctor
