#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace gpuenv {

struct ListedProfile {
    Profile profile;
    Strings default_in;  ///< Partition patterns.
    Strings only_in;     ///< Partition patterns; empty if every partition has the profile.
};

/// The profiles that `partition` allows or, if that is empty, all of them.
std::vector<ListedProfile> list_profiles(const Config& config, const std::string& partition);

/// What `--gpuenv=list` and `gpuenv list` print.
std::string format_listing(const std::vector<ListedProfile>& profiles);

}  // namespace gpuenv
