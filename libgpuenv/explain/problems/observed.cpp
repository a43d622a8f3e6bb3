#include "explain/problem.hpp"

namespace gpuenv::explain {
namespace {

// No line shows these. They come from the job's record.
// clang-format off
constexpr std::array observed_table{
    Problem{"gpu-unused", Blame::environment,
        "The job may not have used its GPUs.",
        "If it should have, run `gpuenv doctor` on its Python or program. If not, ask for no GPU.",
        {{}}},
    Problem{"two-copies", Blame::environment,
        "A program loaded two copies of one library, which can make it crash or hang.",
        "Uninstall one of them, or take its directory off LD_LIBRARY_PATH. `gpuenv doctor` tells which.",
        {{}}},
};
// clang-format on

}  // namespace

std::span<const Problem> observed_problems() {
    return observed_table;
}

}  // namespace gpuenv::explain
