#include "launch/usage_line.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace gpuenv {

std::string usage_line(const ProfileUse& use) {
    const std::string extends = use.ancestors.empty() ? "" : " extends=" + join(use.ancestors, ",");
    // The profile comes last, because a project's path may hold any text.
    return printable(fmt::format("job={} uid={} user={} partition={}{} profile={}", use.job, getuid(), quote(use.user),
                                 quote(use.partition), extends, use.profile));
}

}  // namespace gpuenv
