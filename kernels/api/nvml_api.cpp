#include "api/nvml_api.hpp"

namespace gpuenv::probe {

void Nvml::require(nvmlReturn_t result, const char* call) const {
    const auto stop = [&](Status status) {
        return StopCheck(status, fmt::format("{} gave {}", call, describe(result)));
    };
    switch (result) {
        case NVML_SUCCESS:
            return;
        case NVML_ERROR_NOT_SUPPORTED:
        case NVML_ERROR_FUNCTION_NOT_FOUND:
            throw StopCheck(Status::skipped, "this GPU or driver does not report it");
        case NVML_ERROR_GPU_IS_LOST:
        case NVML_ERROR_RESET_REQUIRED:
        case NVML_ERROR_INSUFFICIENT_POWER:
        case NVML_ERROR_IRQ_ISSUE:
            throw stop(Status::failed);
        case NVML_ERROR_NO_PERMISSION:
            throw stop(Status::skipped);
        default:
            throw stop(Status::warned);
    }
}

std::string Nvml::describe(nvmlReturn_t result) const {
    const char* text = nvmlErrorString ? nvmlErrorString(result) : nullptr;
    return fmt::format("NVML error {} ({})", static_cast<int>(result), excerpt(text == nullptr ? "" : text, 100));
}

}  // namespace gpuenv::probe
