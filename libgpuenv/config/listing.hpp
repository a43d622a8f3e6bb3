#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "config/config.hpp"

namespace gpuenv {

struct ListedProfile {
    Profile profile;
    Strings default_in;     ///< Partition patterns.
    Strings only_in;        ///< Partition patterns; empty if every partition has the profile.
    std::string problem{};  ///< The error in the config that breaks it.
};

/// The profiles that `partition` allows or, if that is empty, all of them. Throws if that partition's rule is broken.
std::vector<ListedProfile> list_profiles(const Config& config, const std::string& partition);

/// What `--gpuenv=list` and `gpuenv list` print.
std::string format_listing(const std::vector<ListedProfile>& profiles);

/// One line about the broken partition rules, whose defaults the list of all profiles lacks. Nothing if there are none.
std::optional<std::string> broken_rules_warning(const Config& config);

struct ProfileSetting {
    std::string key;
    std::string value;
    std::string rule;  ///< Its place in the config.
};

/// What the config says of a resolved profile. It can be shown on any machine.
std::vector<ProfileSetting> settings_of(const Profile& profile);
Json settings_json(const std::vector<ProfileSetting>& settings);

}  // namespace gpuenv
