// How the tasks of a step know each other from strangers, who can read the job's and the step's numbers in squeue.
#pragma once

#include <memory>

#include "env/environment.hpp"

namespace gpuenv::health {

/// Signs texts in a way that only the step's tasks can. A signature gives nothing away, and fits no other text.
class Signer {
public:
    virtual ~Signer() = default;

    /// Empty if it fails.
    [[nodiscard]] virtual std::string sign(const std::string& text) const = 0;
    [[nodiscard]] virtual bool accepts(const std::string& signature, const std::string& text) const = 0;
};

/// It uses the step's key if there is one, and else MUNGE. Throws if this task has no way to sign.
std::unique_ptr<Signer> signer_for_step(const Environment& environment);

}  // namespace gpuenv::health
