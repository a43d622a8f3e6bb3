#include "checks/active.hpp"

#include <fmt/format.h>

namespace gpuenv::probe {

CheckOutcome check_host_link(const Device& gpu, TestMemory& memory) {
    const auto buffers = memory.samples(std::size_t{32} << 20U);  // Pinning more costs more than it tells.
    const Buffer& source = buffers.first;
    const Buffer& returned = buffers.second;
    const auto host = gpu.allocate_pinned(source.size);
    const auto bytes = static_cast<double>(source.size);
    double down = 0;
    const double up = best_copy_speed(gpu, source, gpu, returned, " after a copy to the host and back", [&] {
        down = std::max(down, bytes / gpu.time([&] { gpu.download(host.get(), source); }) / 1e9);
        return gpu.time([&] { gpu.upload(returned, host.get()); });
    });
    return {Status::passed,
            fmt::format("{:.1f} GB/s to the GPU, {:.1f} GB/s from it", up, down),
            {{"gb_per_s", std::min(up, down)}, {"to_gpu_gb_per_s", up}, {"from_gpu_gb_per_s", down}}};
}

CheckOutcome check_peer(const Device& from, TestMemory& of_sender, const Device& to, TestMemory& of_receiver) {
    const Cuda& cuda = from.cuda();
    int possible = 0;
    cuda.must(cuda.cuDeviceCanAccessPeer, &possible, from.handle(), to.handle());
    if (possible == 0) return {Status::skipped, "there is no peer-to-peer access"};
    const CUresult enabled = cuda.cuCtxEnablePeerAccess(to.context(), 0);
    if (enabled != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) cuda.require(enabled, cuda.cuCtxEnablePeerAccess.name());

    const Buffer room = of_receiver.samples(std::size_t{256} << 20U).second;
    const Buffer source = of_sender.samples(room.size).first;
    const Buffer arrived = room.part(0, source.size);
    const double speed = best_copy_speed(from, source, to, arrived, " after a copy", [&] {
        return from.time([&] {
            from.cuda().must(cuda.cuMemcpyPeerAsync, arrived.address, to.context(), source.address, from.context(),
                             source.size, from.stream());
        });
    });
    return {Status::passed, fmt::format("{:.1f} GB/s", speed), {{"gb_per_s", speed}}};
}

}  // namespace gpuenv::probe
