#include "api/nvml_api.hpp"

namespace gpuenv::probe {

std::string short_bus(std::string_view id) {
    id = id.substr(0, id.find('.'));
    constexpr std::size_t length = 10;
    while (id.size() > length && id.front() == '0') id.remove_prefix(1);
    return lowercase(id);
}

void Nvml::require(nvmlReturn_t result, const char* call) const {
    const auto stop = [&](Status status, Reason cause) {
        return StopCheck(status, fmt::format("{} gave {}", call, describe(result)), cause);
    };
    switch (result) {
        case NVML_SUCCESS:
            return;
        case NVML_ERROR_NOT_SUPPORTED:
        case NVML_ERROR_FUNCTION_NOT_FOUND:
        case NVML_ERROR_ARGUMENT_VERSION_MISMATCH:
            throw StopCheck(Status::skipped, not_reported);
        case NVML_ERROR_GPU_IS_LOST:
        case NVML_ERROR_RESET_REQUIRED:
        case NVML_ERROR_INSUFFICIENT_POWER:
        case NVML_ERROR_IRQ_ISSUE:
            throw stop(Status::failed, Reason::own_hardware);
        case NVML_ERROR_NO_PERMISSION:
            throw stop(Status::skipped, Reason::other);
        default:
            throw stop(Status::warned, Reason::could_not_run);
    }
}

bool Nvml::is_available(nvmlReturn_t result, const char* call) const {
    // A driver calls the number of a link or a field invalid if it has no such thing.
    constexpr std::array absent{NVML_ERROR_NOT_SUPPORTED, NVML_ERROR_FUNCTION_NOT_FOUND, NVML_ERROR_INVALID_ARGUMENT,
                                NVML_ERROR_NO_PERMISSION, NVML_ERROR_NOT_FOUND};
    if (contains(absent, result)) return false;
    require(result, call);
    return true;
}

std::map<FieldId, double> Nvml::fields(nvmlDevice_t gpu, const std::vector<FieldId>& wanted) const {
    std::vector<nvmlFieldValue_t> answers(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) std::tie(answers[i].fieldId, answers[i].scopeId) = wanted[i];
    must(nvmlDeviceGetFieldValues, gpu, static_cast<int>(answers.size()), answers.data());
    std::map<FieldId, double> values;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
        const nvmlFieldValue_t& answer = answers[i];
        if (!is_available(answer.nvmlReturn, nvmlDeviceGetFieldValues.name())) continue;
        const bool is_long =
            answer.valueType == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG || answer.valueType == NVML_VALUE_TYPE_UNSIGNED_LONG;
        values[wanted[i]] = static_cast<double>(is_long ? answer.value.ullVal : answer.value.uiVal);
    }
    return values;
}

std::string Nvml::describe(nvmlReturn_t result) const {
    const char* text = nvmlErrorString ? nvmlErrorString(result) : nullptr;
    return fmt::format("NVML error {} ({})", static_cast<int>(result), excerpt(text == nullptr ? "" : text, 100));
}

}  // namespace gpuenv::probe
