#pragma once

#include "base/text.hpp"

namespace gpuenv {

struct ProfileUse {
    std::string job;
    std::string user;
    std::string partition;
    std::string profile;
    Strings ancestors;  ///< The profiles that it extends. The job depends on those too.
};

/// The log line by which an admin finds who still uses a profile. Admins' scripts read it.
std::string usage_line(const ProfileUse& use);

}  // namespace gpuenv
