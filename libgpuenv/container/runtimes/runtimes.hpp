#pragma once

#include "base/files.hpp"
#include "env/environment.hpp"

namespace gpuenv::container {

struct RuntimeStart {
    Strings arguments;
    Environment environment;
    std::string image{};  ///< Empty if the call starts no container, or names it in a way that is not known.
};

/// How to start `runtime` in place of this call from `job`, so that the container gets its part of the profile. Throws
/// if it would lack a network that the job must use.
RuntimeStart start_for_apptainer(const Path& runtime, const Strings& arguments, const Environment& job);

/// The lines that the hook adds to enroot's two files, and to one of its own.
struct EnrootLines {
    std::string mounts;
    std::string variables;
    std::string preloads{};
};

/// `hook` is the hook's environment, which has the job's variables and enroot's own. Throws if the container would lack
/// a network that the job must use. The mounts expect the `preloads` in the file `preload_list`.
EnrootLines lines_for_enroot(const Environment& hook, const Path& preload_list);

}  // namespace gpuenv::container
