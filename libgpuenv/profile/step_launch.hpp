#pragma once

#include "profile/activation.hpp"

namespace gpuenv {

/// A step that is starting on this node.
struct StepLaunch {
    Path config_file;
    Value option;  ///< The step's --gpuenv, unchecked.
    Environment job;
    std::string partition;
    bool has_several_nodes = false;
    Strings command{};
};

struct StepActivation {
    Activation activation;
    bool is_kept = false;  ///< The job had the profile already.
};

/// What the plugin does to the step's environment. Throws if the step must not start.
StepActivation activate_step(const StepLaunch& launch);

}  // namespace gpuenv
