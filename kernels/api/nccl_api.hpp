#pragma once

#include <fmt/format.h>
#include <nccl.h>

#include "api/nvidia_library.hpp"

namespace gpuenv::probe {

/// Only blocking calls are used. A hang needs no `ncclCommAbort`, because the whole probe is then killed.
struct Nccl {
    Nccl(const std::string& file, const Strings& directories)
        : library(file.empty() ? "libnccl.so.2" : file, file.empty() ? directories : Strings()) {}

    /// An error is a warning, because it mostly means that this NCCL is incompatible with the driver or the card.
    template <typename Call, typename... Arguments>
    void must(const Call& function, Arguments... arguments) const {
        const ncclResult_t result = function(arguments...);
        if (result == ncclSuccess) return;
        const char* detail = ncclGetLastError ? ncclGetLastError(nullptr) : "";
        throw StopCheck(Status::warned, excerpt(fmt::format("{} in {} gave: {}. {}", function.name(), library.file(),
                                                            ncclGetErrorString(result), detail),
                                                400));
    }

    NvidiaLibrary library;
    GPUENV_FUNCTION(ncclGetVersion);
    GPUENV_FUNCTION(ncclGetErrorString);
    GPUENV_FUNCTION(ncclGetLastError);
    GPUENV_FUNCTION(ncclGetUniqueId);
    GPUENV_FUNCTION(ncclCommInitAll);
    GPUENV_FUNCTION(ncclCommInitRank);
    GPUENV_FUNCTION(ncclCommDestroy);
    GPUENV_FUNCTION(ncclGroupStart);
    GPUENV_FUNCTION(ncclGroupEnd);
    GPUENV_FUNCTION(ncclAllReduce);
    GPUENV_FUNCTION(ncclAllGather);
    GPUENV_FUNCTION(ncclSend);
    GPUENV_FUNCTION(ncclRecv);
};

}  // namespace gpuenv::probe
