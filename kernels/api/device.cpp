#include "api/device.hpp"

extern "C" const unsigned char gpuenv_fatbin[];  // NOLINT(modernize-avoid-c-arrays): defined in fatbin.c.

namespace gpuenv::probe {

// The context and what it holds last as long as the probe. The kernel frees them faster at exit than calls would.
Device::Device(const Cuda& cuda, int ordinal) : cuda_(cuda), ordinal_(ordinal) {
    cuda.must(cuda.cuDeviceGet, &handle_, ordinal);
    // Asked first, since making a context would give CUDA_ERROR_UNKNOWN, as a broken GPU does.
    if (attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_PROHIBITED)
        throw cannot_run("its compute mode is Prohibited");
    cuda.must(cuda.cuDevicePrimaryCtxRetain, &context_, handle_);
    cuda.must(cuda.cuCtxSetCurrent, context_);
    cuda.must(cuda.cuModuleLoadData, &module_, gpuenv_fatbin);
    cuda.must(cuda.cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    cuda.must(cuda.cuEventCreate, &start_, CU_EVENT_DEFAULT);
    cuda.must(cuda.cuEventCreate, &end_, CU_EVENT_DEFAULT);
    (void)kernel("fill_memory");  // With lazy loading, this is when code that is incompatible with the GPU fails.
    sm_count_ = static_cast<std::size_t>(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    results_ = allocate(sm_count_ * most_blocks_per_sm * sizeof(device::Answer));
}

const Cuda& Device::cuda() const {
    cuda_.must(cuda_.cuCtxSetCurrent, context_);
    return cuda_;
}

int Device::attribute(CUdevice_attribute which) const {
    int value = 0;
    cuda_.must(cuda_.cuDeviceGetAttribute, &value, which, handle_);
    return value;
}

std::size_t Device::free_memory() const {
    std::size_t free = 0;
    std::size_t total = 0;
    cuda().must(cuda_.cuMemGetInfo, &free, &total);
    return free;
}

std::optional<Buffer> Device::try_allocate(std::size_t size) const {
    CUdeviceptr address = 0;
    const CUresult result = cuda().cuMemAlloc(&address, size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return std::nullopt;
    cuda_.require(result, cuda_.cuMemAlloc.name());
    const auto release = [&cuda = cuda_, context = context_, address](void*) {
        cuda.cuCtxSetCurrent(context);
        cuda.cuMemFree(address);
    };
    return Buffer{address, size, {nullptr, release}};
}

Buffer Device::allocate(std::size_t size) const {
    auto buffer = try_allocate(size);
    if (!buffer) cuda_.require(CUDA_ERROR_OUT_OF_MEMORY, cuda_.cuMemAlloc.name());
    return *buffer;
}

std::shared_ptr<void> Device::allocate_pinned(std::size_t size) const {
    void* memory = nullptr;
    cuda().must(cuda_.cuMemAllocHost, &memory, size);
    return {memory, [&cuda = cuda_](void* pinned) { cuda.cuMemFreeHost(pinned); }};
}

bool Device::has_kernel(const char* name) const {
    CUfunction function = nullptr;
    const CUresult result = cuda().cuModuleGetFunction(&function, module_, name);
    if (result != CUDA_ERROR_NOT_FOUND) cuda_.require(result, cuda_.cuModuleGetFunction.name());
    return result == CUDA_SUCCESS;
}

CUfunction Device::kernel(const char* name) const {
    CUfunction function = nullptr;
    cuda().must(cuda_.cuModuleGetFunction, &function, module_, name);
    return function;
}

Buffer Device::fresh_results(std::size_t size) const {
    if (size > results_.size) throw std::length_error("too many results for one launch");
    clear(results_.part(0, size));
    return results_.part(0, size);
}

void Device::clear(const Buffer& buffer) const {
    cuda().must(cuda_.cuMemsetD8Async, buffer.address, static_cast<unsigned char>(0), buffer.size, stream_);
}

void Device::upload(const Buffer& to, const void* from) const {
    cuda().must(cuda_.cuMemcpyHtoDAsync, to.address, from, to.size, stream_);
}

void Device::download(void* to, const Buffer& from) const {
    cuda().must(cuda_.cuMemcpyDtoHAsync, to, from.address, from.size, stream_);
}

bool Device::has_crashed() const {
    return cuda_.cuCtxSetCurrent(context_) != CUDA_SUCCESS || cuda_.cuStreamSynchronize(stream_) != CUDA_SUCCESS;
}

void Device::wait() const {
    cuda().must(cuda_.cuStreamSynchronize, stream_);
}

double Device::time(const std::function<void()>& queue_work) const {
    cuda().must(cuda_.cuEventRecord, start_, stream_);
    queue_work();
    cuda().must(cuda_.cuEventRecord, end_, stream_);
    wait();
    float milliseconds = 0;
    cuda_.must(cuda_.cuEventElapsedTime, &milliseconds, start_, end_);
    return std::max(static_cast<double>(milliseconds), 1e-6) / 1e3;
}

}  // namespace gpuenv::probe
