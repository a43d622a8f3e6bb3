#include "health/across_nodes/facts.hpp"

namespace gpuenv::health {

std::vector<Gpu> TaskFacts::working_gpus() const {
    if (!report.has_status("nccl", "", Status::passed)) return {};
    std::vector<Gpu> gpus = report.gpus;
    std::erase_if(gpus, [&](const Gpu& gpu) {
        return !report.has_status("context", gpu.label, Status::passed) ||
               has_any(report.results, [&](const Result& result) {
                   return result.subject.gpu == gpu.label && result.status == Status::failed;
               });
    });
    return gpus;
}

const TaskFacts* NodeFacts::task_without_nccl() const {
    const auto* found = find_first(tasks, [](const auto& task) { return task.second.working_gpus().empty(); });
    return found == nullptr ? nullptr : &found->second;
}

bool Trial::is_correct() const {
    return !has_any(attempts, [](const auto& attempt) { return attempt.second.result.status != Status::passed; });
}

double Trial::speed() const {
    std::vector<double> speeds;
    for (const auto& [task, attempt] : attempts) speeds.push_back(attempt.result.measure("gb_per_s"));
    return speeds.empty() ? 0 : std::ranges::min(speeds);
}

std::vector<int> StepFacts::nodes_taking_part() const {
    std::vector<int> places;
    for (int node = 0; node < std::ssize(nodes); ++node) {
        if (nodes[node].can_take_part()) places.push_back(node);
    }
    return places;
}

Network StepFacts::network_of(int node) const {
    for (const Trial& trial : trials) {
        const auto attempt = trial.attempts.find({node, 0});
        if (attempt != trial.attempts.end() && !attempt->second.network.name.empty()) return attempt->second.network;
    }
    return {};
}

}  // namespace gpuenv::health
