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
        const std::string error =
            fmt::format("{} in {} gave: {}. {}", function.name(), library.file(), ncclGetErrorString(result), detail);
        // Any user can cause a system error, for example by filling /dev/shm.
        throw StopCheck(Status::warned, excerpt(error, 400),
                        result == ncclSystemError ? Reason::could_not_run : Reason::nccl_error);
    }

    /// "NCCL 2.21.5 (FILE)"
    [[nodiscard]] std::string describe() const {
        int code = 0;
        must(ncclGetVersion, &code);
        const int scale = code < 10000 ? 1000 : 10000;  // It changed with 2.9.
        return fmt::format("NCCL {}.{}.{} ({})", code / scale, code % scale / 100, code % 100, library.file());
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
