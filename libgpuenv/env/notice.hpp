#pragma once

#include <string>
#include <vector>

#include "env/environment.hpp"

namespace gpuenv {

/// Something that the user should know about a profile, and that does not stop the job.
struct Notice {
    enum class Kind {
        about_job,   ///< Every node would say the same.
        about_node,  ///< Another node may not have this trouble.
        deprecation,
        lacks_software,  ///< Outside a job, some of it cannot be found.
        module_output,   ///< A line that the module system printed.
        not_carried,     ///< It is for `show` and `validate`, and too much to tell each job.
    };

    Kind kind;
    std::string text;
};

using Notices = std::vector<Notice>;

/// What this node of `job` tells the user. The first node speaks for the job, and each node for itself.
Strings lines_to_tell(const Notices& notices, const Environment& job);

/// `text` after the name of the job's node, if it is on one.
std::string from_node(const std::string& text, const Environment& job);

}  // namespace gpuenv
