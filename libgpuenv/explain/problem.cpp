#include "explain/problem.hpp"

#include <stdexcept>
#include <string>

namespace gpuenv::explain {

std::string_view blame_name(Blame blame) {
    constexpr std::array names{"environment", "program", "resources", "gpu", "network", "unknown", "none"};
    return names.at(static_cast<std::size_t>(blame));
}

std::vector<const Problem*> all_problems() {
    std::vector<const Problem*> all;
    for (const auto table : {software_problems(), gpu_software_problems(), toolchain_problems(), job_script_problems(),
                             program_problems(), resource_problems(), gpu_problems(), network_problems(),
                             unexplained_problems(), observed_problems(), harmless_lines()}) {
        for (const Problem& problem : table) all.push_back(&problem);
    }
    return all;
}

const Problem& problem_called(std::string_view id) {
    for (const Problem* problem : all_problems()) {
        if (problem->id == id) return *problem;
    }
    throw std::logic_error("no problem is called " + std::string(id));
}

}  // namespace gpuenv::explain
