// The simulated NCCL. It moves data through the simulated driver, and knows only sums of 32-bit integers.
#include <cuda.h>
#include <nccl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <stdexcept>
#include <utility>

#include "machine.hpp"
#include "rendezvous.hpp"

using namespace simgpu;

struct ncclComm {
    CUcontext context;
    int ranks;
    std::optional<Rendezvous> others{};  ///< Unless every rank is in this process.
    std::deque<Words> results{};         ///< They must outlive the copies that are queued.
};

namespace {

struct Operation {
    std::string name;
    const void* input;
    void* output;
    std::size_t count;
    ncclComm_t comm;
    CUstream stream;
};

thread_local int group_depth = 0;
thread_local std::vector<Operation> queued;

ncclResult_t fault_in(const std::string& call) {
    const auto avoids = [](const char* key, const char* variable) {
        return whole_setting(whole_node, key) != 0 && std::getenv(variable) != nullptr;
    };
    const bool fixed = avoids("needs_p2p", "NCCL_P2P_DISABLE") || avoids("needs_nvls", "NCCL_NVLS_ENABLE");
    return fixed ? ncclSuccess : static_cast<ncclResult_t>(injected(whole_node, call));
}

void must(CUresult result) {
    if (result != CUDA_SUCCESS) throw std::invalid_argument("CUDA refused");
}

Words input_of(const Operation& operation) {
    Words words(operation.count);
    must(cuCtxSetCurrent(operation.comm->context));
    must(cuMemcpyDtoHAsync(words.data(), reinterpret_cast<CUdeviceptr>(operation.input), 4 * words.size(),
                           operation.stream));
    must(cuStreamSynchronize(operation.stream));
    return words;
}

void deliver(const Operation& operation, Words words) {
    if (text_setting(whole_node, "corrupt") == operation.name) words.back() ^= 1U << 9U;
    must(cuCtxSetCurrent(operation.comm->context));
    const Words& kept = operation.comm->results.emplace_back(std::move(words));
    for (int copy = 0; copy < whole_setting(whole_node, "nccl_slowdown", 1); ++copy) {
        must(cuMemcpyHtoDAsync(reinterpret_cast<CUdeviceptr>(operation.output), kept.data(), 4 * kept.size(),
                               operation.stream));
    }
}

ncclResult_t run_group(const std::vector<Operation>& group) {
    const Operation& first = group.front();
    if (first.name == "ncclSend" || first.name == "ncclRecv") {
        if (group.size() != 2 || first.name != "ncclSend" || group[1].name != "ncclRecv") return ncclInvalidUsage;
        deliver(group[1], input_of(first));
        return ncclSuccess;
    }
    std::vector<Words> inputs(group.size());
    std::transform(group.begin(), group.end(), inputs.begin(), input_of);
    if (first.comm->others) inputs = first.comm->others->share(inputs.front());
    if (static_cast<int>(inputs.size()) != first.comm->ranks) return ncclInvalidUsage;  // The real one would hang.
    Words result(first.name == "ncclAllReduce" ? first.count : 0);
    for (const Words& words : inputs) {
        if (first.name == "ncclAllGather") result.insert(result.end(), words.begin(), words.end());
        if (first.name == "ncclAllReduce")
            std::transform(words.begin(), words.end(), result.begin(), result.begin(), std::plus());
    }
    for (const Operation& operation : group) deliver(operation, result);
    return ncclSuccess;
}

ncclResult_t enqueue(const Operation& operation, ncclDataType_t type) {
    if (operation.comm == nullptr || type != ncclUint32) return ncclInvalidArgument;
    if (const ncclResult_t error = fault_in(operation.name)) return error;
    ncclGroupStart();
    queued.push_back(operation);
    return ncclGroupEnd();
}

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
    *version = whole_setting(whole_node, "nccl_version", NCCL_VERSION_CODE);
    return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t /*result*/) {
    return "simulated NCCL error";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
    return "";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
    const char* address = std::getenv("NCCL_COMM_ID");
    if (address == nullptr || std::strncmp(address, "127.0.0.1:", 10) != 0) return ncclSystemError;
    std::string(address + 10).copy(id->internal, sizeof id->internal - 1);
    return ncclSuccess;
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices) {
    if (comms == nullptr || count < 1) return ncclInvalidArgument;
    if (static_cast<int>(std::set(devices, devices + count).size()) != count) return ncclInvalidUsage;
    if (const ncclResult_t error = fault_in("ncclCommInitAll")) return error;
    std::error_code ignored;
    note("network " + std::filesystem::read_symlink("/proc/self/ns/net").native());
    note(std::string("shm ") + (std::filesystem::is_empty("/dev/shm", ignored) ? "empty" : "used"));
    for (int rank = 0; rank < count; ++rank) {
        CUcontext context = nullptr;
        if (cuDevicePrimaryCtxRetain(&context, devices[rank]) != CUDA_SUCCESS) return ncclUnhandledCudaError;
        comms[rank] = new ncclComm{context, count};
    }
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) try {
    CUcontext context = nullptr;
    cuCtxGetCurrent(&context);
    if (comm == nullptr || context == nullptr || rank < 0 || rank >= ranks) return ncclInvalidArgument;
    if (const ncclResult_t error = fault_in("ncclCommInitRank")) return error;
    *comm = new ncclComm{context, ranks, Rendezvous(std::stoi(id.internal), rank, ranks)};
    return ncclSuccess;
} catch (const std::exception&) {
    return ncclSystemError;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    delete comm;
    return fault_in("ncclCommDestroy");
}

ncclResult_t ncclGroupStart() {
    ++group_depth;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() try {
    if (group_depth == 0) return ncclInvalidUsage;
    return --group_depth > 0 || queued.empty() ? ncclSuccess : run_group(std::exchange(queued, {}));
} catch (const std::invalid_argument&) {
    return ncclUnhandledCudaError;
} catch (const std::exception&) {
    return ncclRemoteError;
}

ncclResult_t ncclAllReduce(const void* input, void* output, std::size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
    return op == ncclSum ? enqueue({"ncclAllReduce", input, output, count, comm, stream}, type) : ncclInvalidArgument;
}

ncclResult_t ncclAllGather(const void* input, void* output, std::size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
    return enqueue({"ncclAllGather", input, output, count, comm, stream}, type);
}

ncclResult_t ncclSend(const void* input, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return peer == 0 ? enqueue({"ncclSend", input, nullptr, count, comm, stream}, type) : ncclInvalidArgument;
}

ncclResult_t ncclRecv(void* output, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return peer == 0 ? enqueue({"ncclRecv", nullptr, output, count, comm, stream}, type) : ncclInvalidArgument;
}
