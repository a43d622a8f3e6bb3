#pragma once

#include "env/environment.hpp"

extern "C" {
#include "shadow/nccl_settings.h"
}

namespace gpuenv {

/// An environment in the form that the C code takes. It points into `environment`.
inline nccl_environment nccl_view_of(const Environment& environment, const char* account_home = nullptr) {
    const auto variable = [](const char* name, const void* context) -> const char* {
        const auto& variables = *static_cast<const Environment*>(context);
        const auto found = variables.find(name);
        return found == variables.end() ? nullptr : found->second.c_str();
    };
    return {variable, &environment, account_home};
}

}  // namespace gpuenv
