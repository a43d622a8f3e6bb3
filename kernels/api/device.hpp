#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "api/cuda_api.hpp"
#include "device/layout.hpp"

namespace gpuenv::probe {

using device::u32;
using device::u64;

/// Memory on a GPU. It is freed when the last copy of this goes.
struct Buffer {
    CUdeviceptr address = 0;
    std::size_t size = 0;
    std::shared_ptr<void> owner;

    [[nodiscard]] Buffer part(std::size_t offset, std::size_t length) const {
        return {address + offset, length, owner};
    }
};

inline constexpr std::size_t most_blocks_per_sm = 128;

/// One GPU with a context, a stream and the kernels. Each call first makes the context current on its thread.
class Device {
public:
    /// Uses the primary context, which is the one that NCCL's runtime calls find.
    Device(const Cuda& cuda, int ordinal);

    [[nodiscard]] const Cuda& cuda() const;
    [[nodiscard]] int ordinal() const { return ordinal_; }
    [[nodiscard]] CUdevice handle() const { return handle_; }
    [[nodiscard]] CUcontext context() const { return context_; }
    [[nodiscard]] CUstream stream() const { return stream_; }
    [[nodiscard]] int attribute(CUdevice_attribute which) const;

    [[nodiscard]] std::size_t sm_count() const { return sm_count_; }

    /// Zeros for a kernel to report in: at most an answer for each of `most_blocks_per_sm`. It is the same memory each
    /// time, since allocating is slow and waits for the GPU.
    [[nodiscard]] Buffer fresh_results(std::size_t size) const;
    [[nodiscard]] std::size_t free_memory() const;
    /// Nothing if memory has run out.
    [[nodiscard]] std::optional<Buffer> try_allocate(std::size_t size) const;
    [[nodiscard]] Buffer allocate(std::size_t size) const;
    [[nodiscard]] std::shared_ptr<void> allocate_pinned(std::size_t size) const;

    [[nodiscard]] bool has_kernel(const char* name) const;
    [[nodiscard]] CUfunction kernel(const char* name) const;

    // These queue work on the stream.
    template <typename... Arguments>
    void launch(const char* name, std::size_t blocks, u32 shared_bytes, Arguments... arguments) const {
        std::array<void*, sizeof...(Arguments)> pointers{&arguments...};
        cuda().must(cuda_.cuLaunchKernel, kernel(name), static_cast<u32>(blocks), 1U, 1U, device::block_threads, 1U, 1U,
                    shared_bytes, stream_, pointers.data(), nullptr);
    }
    void clear(const Buffer& buffer) const;
    void upload(const Buffer& to, const void* from) const;
    void download(void* to, const Buffer& from) const;

    // These wait for it.
    void wait() const;
    /// After a kernel's fault, the context refuses every call.
    [[nodiscard]] bool has_crashed() const;
    template <typename T>
    [[nodiscard]] std::vector<T> read(const Buffer& buffer) const {
        std::vector<T> items(buffer.size / sizeof(T));
        download(items.data(), buffer);
        wait();
        return items;
    }
    /// The seconds that the GPU spends on what `queue_work` queues.
    double time(const std::function<void()>& queue_work) const;

private:
    const Cuda& cuda_;
    int ordinal_;
    CUdevice handle_ = 0;
    CUcontext context_ = nullptr;
    CUmodule module_ = nullptr;
    CUstream stream_ = nullptr;
    CUevent start_ = nullptr;
    CUevent end_ = nullptr;
    std::size_t sm_count_ = 0;
    Buffer results_;
};

}  // namespace gpuenv::probe
