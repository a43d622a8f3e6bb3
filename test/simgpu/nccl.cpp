// The simulated NCCL. It moves data through the simulated driver, and knows only sums of 32-bit integers.
#include <cuda.h>
#include <nccl.h>
#include <strings.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <stdexcept>
#include <utility>

#include "machine.hpp"
#include "real_bootstrap.hpp"
#include "rendezvous.hpp"

using namespace simgpu;

struct ncclComm {
    CUcontext context;
    int ranks;
    std::shared_ptr<Rendezvous> others{};  ///< Unless every rank is in this process.
    std::deque<Words> results{};           ///< They must outlive the copies that are queued.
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

struct NewRank {
    ncclComm_t comm;
    ncclUniqueId id;
    int rank;
};

/// The real NCCL uses only the start of an id, so the simulator's part is at the end.
constexpr std::size_t ticket_offset = sizeof(ncclUniqueId) - sizeof(Ticket);

thread_local std::string last_error;
thread_local std::vector<NewRank> new_ranks;
thread_local int group_depth = 0;
thread_local std::vector<Operation> queued;

ncclResult_t fault_in(const std::string& call) {
    const auto avoids = [](const char* key, const char* variable) {
        return whole_setting(whole_node, key) != 0 && std::getenv(variable) != nullptr;
    };
    const bool fixed = avoids("needs_p2p", "NCCL_P2P_DISABLE") || avoids("needs_nvls", "NCCL_NVLS_ENABLE");
    return fixed ? ncclSuccess : static_cast<ncclResult_t>(injected(whole_node, call));
}

std::string variable(const char* name, const char* fallback = "") {
    const char* value = std::getenv(name);
    return value == nullptr ? fallback : value;
}

/// A line of the subsystem INIT.
void log_info(const std::string& text) {
    if (variable("NCCL_DEBUG") != "INFO" || variable("NCCL_DEBUG_SUBSYS", "INIT").find("INIT") == std::string::npos)
        return;
    if (variable("NCCL_DEBUG_FILE").empty()) (void)std::printf("simgpu:1:1 [0] NCCL INFO %s\n", text.c_str());
}

/// The node's best network, or the one that NCCL_NET names. TCP is always there.
ncclResult_t choose_network() {
    const std::string best = text_setting(whole_node, "nccl_network", "Socket");
    const std::string wanted = variable("NCCL_NET", best.c_str());
    const std::string provider = text_setting(whole_node, "ofi_provider");
    if (!provider.empty()) log_info("NET/OFI Selected Provider is " + provider + " (found 1 nics)");
    if (const std::string clique = text_setting(whole_node, "nccl_clique"); !clique.empty())
        log_info("MNNVL busId 0x901000 fabric UUID 1f.2e cliqueId 0x" + clique + " state 3 healthMask 0xaa");
    for (const char* name : {best.c_str(), "Socket"}) {
        if (strcasecmp(name, wanted.c_str()) != 0) continue;
        log_info(std::string("Using network ") + name);
        return ncclSuccess;
    }
    last_error = "Error: network " + wanted + " not found.";
    return ncclInvalidUsage;
}

/// NCCL adds its file to the environment, and replaces no variable.
void read_nccl_conf() {
    std::ifstream file("/etc/nccl.conf");
    for (std::string line; std::getline(file, line);) {
        const std::size_t sign = line.find('=');
        if (sign != std::string::npos && line[0] != '#') setenv(line.substr(0, sign).c_str(), &line[sign + 1], 0);
    }
}

/// For a communicator within the node, which has no IMEX channel and no CollNet. A graph names all of its GPUs.
ncclResult_t meet_settings(int ranks) {
    note("algorithms " + variable("NCCL_ALGO", "any"));
    if (variable("NCCL_MNNVL_ENABLE") == "1" && ranks > 1) return ncclSystemError;
    if (!variable("NCCL_GRAPH_FILE").empty() && ranks < setting(whole_node, "gpus", 4)) return ncclSystemError;
    return variable("NCCL_ALGO").starts_with("Collnet") ? ncclInvalidUsage : ncclSuccess;
}

/// Waits until every rank of the communicator has come.
void connect_ranks(const std::vector<NewRank>& own) {
    const auto& [first, id, first_rank] = own.front();
    const int count = static_cast<int>(own.size());
    if (!text_setting(whole_node, "real_nccl").empty()) check_in_with_real_root(id, first_rank, count, first->ranks);
    Ticket ticket{};
    std::memcpy(&ticket, id.internal + ticket_offset, sizeof ticket);
    if (first_rank == 0 && !variable("NCCL_COMM_ID").empty()) open_root(ticket.port);
    const auto others = std::make_shared<Rendezvous>(ticket, first_rank, count, first->ranks);
    for (const NewRank& rank : own) rank.comm->others = others;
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

void deliver(const Operation& operation, Words words, std::uint32_t slowdown) {
    const bool is_large_enough = static_cast<double>(words.size() * 4) >= setting(whole_node, "corrupt_from_bytes");
    if (text_setting(whole_node, "corrupt") == operation.name && is_large_enough) words.back() ^= 1U << 9U;
    must(cuCtxSetCurrent(operation.comm->context));
    const Words& kept = operation.comm->results.emplace_back(std::move(words));
    for (std::uint32_t copy = 0; copy < slowdown; ++copy) {
        must(cuMemcpyHtoDAsync(reinterpret_cast<CUdeviceptr>(operation.output), kept.data(), 4 * kept.size(),
                               operation.stream));
    }
}

Words combine(const std::string& operation, const std::vector<Words>& parts) {
    Words result(operation == "ncclAllReduce" ? parts.front().size() : 0);
    for (const Words& words : parts) {
        if (operation == "ncclAllGather") {
            result.insert(result.end(), words.begin(), words.end());
        } else {
            if (words.size() != result.size()) throw std::runtime_error("the ranks gave different sizes");
            std::transform(words.begin(), words.end(), result.begin(), result.begin(), std::plus());
        }
    }
    return result;
}

ncclResult_t run_group(const std::vector<Operation>& group) {
    const Operation& first = group.front();
    auto slowdown = static_cast<std::uint32_t>(whole_setting(whole_node, "nccl_slowdown", 1));
    if (first.name == "ncclSend" || first.name == "ncclRecv") {
        if (group.size() != 2 || first.name != "ncclSend" || group[1].name != "ncclRecv") return ncclInvalidUsage;
        deliver(group[1], input_of(first), slowdown);
        return ncclSuccess;
    }
    const auto& others = first.comm->others;
    // The real one would hang.
    if (std::ssize(group) != (others ? others->own_ranks() : first.comm->ranks)) return ncclInvalidUsage;
    std::vector<Words> inputs(group.size());
    std::transform(group.begin(), group.end(), inputs.begin(), input_of);
    Words result = combine(first.name, inputs);
    if (others) {
        // What one node damages reaches all ranks, and all of them wait for the slowest.
        if (text_setting(whole_node, "corrupt_sent") == first.name) result.front() ^= 1U << 9U;
        result = combine(first.name, others->share(result));
        slowdown = std::ranges::max(others->share({slowdown})).front();
        const auto cliques = others->share({static_cast<std::uint32_t>(whole_setting(whole_node, "nccl_clique"))});
        if (std::ranges::min(cliques) != std::ranges::max(cliques)) slowdown *= 10;
    }
    for (const Operation& operation : group) deliver(operation, result, slowdown);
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
    return last_error.c_str();
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) try {
    if (const ncclResult_t error = fault_in("ncclGetUniqueId")) return error;
    const std::string real = text_setting(whole_node, "real_nccl");
    *id = real.empty() ? ncclUniqueId{} : real_unique_id(real);
    // As in 2.16.2 to 2.21.5, NCCL_COMM_ID gives only the address. Each call still has its own random number.
    const std::string address = variable("NCCL_COMM_ID");
    const Ticket ticket =
        new_ticket(address.empty() ? open_root(0) : std::stoi(address.substr(address.rfind(':') + 1)));
    std::memcpy(id->internal + ticket_offset, &ticket, sizeof ticket);
    return ncclSuccess;
} catch (const std::exception&) {
    return ncclSystemError;
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices) {
    if (comms == nullptr || count < 1) return ncclInvalidArgument;
    if (static_cast<int>(std::set(devices, devices + count).size()) != count) return ncclInvalidUsage;
    read_nccl_conf();
    if (const ncclResult_t error = meet_settings(count)) return error;
    if (const ncclResult_t error = fault_in("ncclCommInitAll")) return error;
    if (const ncclResult_t error = choose_network()) return error;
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

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
    CUcontext context = nullptr;
    cuCtxGetCurrent(&context);
    if (comm == nullptr || context == nullptr || rank < 0 || rank >= ranks) return ncclInvalidArgument;
    if (std::ranges::any_of(new_ranks, [&](const NewRank& other) { return other.comm->context == context; }))
        return ncclInvalidUsage;
    if (const ncclResult_t error = choose_network()) return error;
    last_error = text_setting(whole_node, "nccl_rank_error");
    if (const ncclResult_t error = fault_in("ncclCommInitRank")) return error;
    *comm = new ncclComm{context, ranks};
    ncclGroupStart();
    new_ranks.push_back({*comm, id, rank});
    return ncclGroupEnd();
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
    if (--group_depth > 0) return ncclSuccess;
    if (!new_ranks.empty()) connect_ranks(std::exchange(new_ranks, {}));
    return queued.empty() ? ncclSuccess : run_group(std::exchange(queued, {}));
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
