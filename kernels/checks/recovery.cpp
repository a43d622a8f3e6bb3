#include "checks/passive.hpp"

namespace gpuenv::probe {

CheckOutcome check_recovery(const Board& gpu) {
    constexpr FieldId recovery_action{230, 0};  // Spelled out, so that the headers of older toolkits serve.
    constexpr std::array actions{"",
                                 "a GPU reset",
                                 "a reboot",
                                 "peer-to-peer traffic to stop",
                                 "a drain and a reset",
                                 "its IMEX domain to be recovered",
                                 "a reset of the PCIe bus",
                                 "a reboot of the whole system"};
    constexpr std::size_t recover_imex_domain = 5;

    const auto fields = gpu.nvml.fields(gpu.handle, {recovery_action});
    if (fields.empty()) return {Status::skipped, not_reported};
    const auto action = static_cast<std::size_t>(fields.at(recovery_action));
    if (action == 0) return {Status::passed, "the driver asks for no action"};
    if (action >= actions.size())
        return {Status::warned, fmt::format("the driver asks for recovery action {}", action)};
    // An IMEX domain spans many nodes.
    return {.status = Status::failed,
            .message = fmt::format("the driver asks for {}", actions.at(action)),
            .cause = action == recover_imex_domain ? Reason::may_be_shared : Reason::other};
}

}  // namespace gpuenv::probe
