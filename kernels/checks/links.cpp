#include "checks/links.hpp"

#include <fmt/format.h>

#include "checks/patterns.hpp"

namespace gpuenv::probe {

CheckOutcome check_host_link(const Device& gpu) {
    const std::size_t size = sample_size(gpu, std::size_t{32} << 20U);  // Pinning more costs more than it tells.
    const Buffer source = gpu.allocate(size);
    const Buffer returned = gpu.allocate(size);
    const auto host = gpu.allocate_pinned(size);
    const Verifier verifier(gpu);
    const u64 seed = fresh_seed();
    fill(gpu, source, seed);
    const double down = best_speed(gpu, static_cast<double>(size), [&] { gpu.download(host.get(), source); });
    const double up = best_speed(gpu, static_cast<double>(size), [&] { gpu.upload(returned, host.get()); });
    verifier.verify(returned, source, seed);
    verifier.require_clean(" after a copy to the host and back");
    return {Status::passed,
            fmt::format("{:.1f} GB/s to the GPU, {:.1f} GB/s from it", up, down),
            {{"gb_per_s", std::min(up, down)}, {"to_gpu_gb_per_s", up}, {"from_gpu_gb_per_s", down}}};
}

CheckOutcome check_peer(const Device& from, const Device& to) {
    const Cuda& cuda = from.cuda();
    int possible = 0;
    cuda.must(cuda.cuDeviceCanAccessPeer, &possible, from.handle(), to.handle());
    if (possible == 0) return {Status::skipped, "there is no peer-to-peer access"};
    const CUresult enabled = cuda.cuCtxEnablePeerAccess(to.context(), 0);
    if (enabled != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) cuda.require(enabled, cuda.cuCtxEnablePeerAccess.name());

    const std::size_t size = sample_size(to, sample_size(from, std::size_t{256} << 20U));
    const Buffer source = from.allocate(size);
    const Buffer arrived = to.allocate(size);
    const u64 seed = fresh_seed();
    fill(from, source, seed);
    const double speed = best_speed(from, static_cast<double>(size), [&] {
        from.cuda().must(cuda.cuMemcpyPeerAsync, arrived.address, to.context(), source.address, from.context(), size,
                         from.stream());
    });
    const Verifier verifier(to);
    verifier.verify(arrived, source, seed);
    verifier.require_clean(" after a copy");
    return {Status::passed, fmt::format("{:.1f} GB/s", speed), {{"gb_per_s", speed}}};
}

}  // namespace gpuenv::probe
