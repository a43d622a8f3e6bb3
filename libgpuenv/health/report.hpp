#pragma once

#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"
#include "checks/checks.hpp"
#include "env/environment.hpp"
#include "health/protocol.hpp"

namespace gpuenv::health {

struct Report {
    Level level = Level::quick;
    std::vector<Gpu> gpus;
    std::vector<Result> results;
    double seconds = 0;
    std::string node{};
    std::string job{};      ///< Empty outside a job.
    std::int64_t time = 0;  ///< Unix time.

    /// Sets the node, the job and the time.
    void stamp(const Environment& environment);

    /// Null if there is none.
    [[nodiscard]] const Gpu* find_gpu(const std::string& label) const;
    /// The first result of a check for a GPU, or with no label, for the node.
    [[nodiscard]] const Result* find(std::string_view check, const std::string& gpu) const;
    [[nodiscard]] const Result* find_same_work(const Result& result) const;
    /// These ask about the result that `find` gives. Without one, they give false and 0.
    [[nodiscard]] bool has_status(std::string_view check, const std::string& gpu, Status status) const;
    [[nodiscard]] double measure(std::string_view check, const std::string& gpu, const std::string& name) const;
    /// These replace an earlier entry for the same GPU, or for the same check of the same subject.
    void put(const Gpu& gpu);
    void put(const Result& result);

    /// Those of a GPU come first, because one bad GPU often fails the node's checks too.
    [[nodiscard]] std::vector<Result> with_status(Status status) const;
    /// Whether an earlier pass stands in for the GPU's kernels.
    [[nodiscard]] bool is_reused(const Gpu& gpu) const;
    /// `unchecked` if nothing failed, but a check could not run, or some GPU did not get the level's checks.
    [[nodiscard]] Exit verdict() const;
    /// "GPU 2 (GPU-3f9a61c0) memory: 3 words read back wrong"
    [[nodiscard]] std::string describe(const Result& result) const;
    /// "quick checks in 1.20 s: 0 failed, 0 warned, 20 passed, 2 skipped"
    [[nodiscard]] std::string summary() const;
};

/// Empty unless the check warned or failed.
std::string next_step(const Result& result);

}  // namespace gpuenv::health
