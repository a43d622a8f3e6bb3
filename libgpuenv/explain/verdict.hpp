#pragma once

#include "explain/evidence.hpp"

namespace gpuenv::explain {

struct Verdict {
    /// The first cause. If the blame is unknown, this is the first sign of trouble. Nothing if there is none.
    std::optional<Sign> cause{};
    std::vector<Sign> warnings{};      ///< Problems that the job went on after.
    std::vector<Sign> consequences{};  ///< What the cause probably led to.
    std::optional<Forecast> forecast{};

    [[nodiscard]] Blame blame() const { return cause ? cause->problem->blame : Blame::none; }
};

/// Finds how the job ended, and then what that followed from. It goes only by the signs' roles, blames and order, and
/// never by their words.
Verdict judge(const Evidence& evidence);

}  // namespace gpuenv::explain
