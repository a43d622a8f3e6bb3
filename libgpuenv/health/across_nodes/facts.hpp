// What the leader of a step learns from its tasks, before anything is judged.
#pragma once

#include <functional>

#include "env/environment.hpp"
#include "health/across_nodes/layout.hpp"
#include "health/report.hpp"

namespace gpuenv::health {

// NCCL has no call that tells which network it chose. Only its log does.

struct Network {
    std::string name{};      ///< NCCL's, such as "IB" or "Socket". Empty if the log does not say.
    std::string provider{};  ///< libfabric's, such as "efa", if the network is its plugin.
    std::string clique{};    ///< The NVLink fabric that joins several nodes, as on NVL72. Empty if there is none.

    [[nodiscard]] bool is_tcp() const;
    /// "AWS Libfabric (provider efa)"
    [[nodiscard]] std::string title() const;
};

/// Makes NCCL log its choice on standard output, whatever the user's variables and nccl.conf say.
void log_network_choice(Environment& environment);

Network read_network(std::string_view log);

/// Whether NCCL has failed to map the memory of another process's GPU. It has only one error code for all of CUDA's.
bool tells_of_hidden_gpu(std::string_view error);

/// The lines of such a log that the user's own NCCL_DEBUG asks for.
Strings wanted_log_lines(std::string_view log, const Environment& user);

/// What one task found by itself.
struct TaskFacts {
    Report report{};
    Strings fast_ports{};      ///< The network ports that can do better than TCP.
    bool has_no_gres = false;  ///< The job has asked Slurm for no GPU here.

    /// The GPUs on which NCCL has worked. Each becomes one rank.
    [[nodiscard]] std::vector<Gpu> working_gpus() const;
};

enum class Presence { present, absent, left };

struct NodeFacts {
    std::string name;
    Presence presence = Presence::present;  ///< The worst of its tasks'.
    std::map<int, TaskFacts> tasks{};       ///< Those that have reported, by their number.

    /// The first task that NCCL does not work for, or null.
    [[nodiscard]] const TaskFacts* task_without_nccl() const;
    [[nodiscard]] bool can_take_part() const { return presence == Presence::present && task_without_nccl() == nullptr; }
};

/// What one task saw of a trial.
struct Attempt {
    Result result{};
    Network network{};
    bool met_hidden_gpu = false;
};

/// One communicator over all GPUs of some nodes.
struct Trial {
    int round = 0;  ///< 0 for the trial of all nodes, and then from 1 for pairs.
    std::vector<int> nodes;
    int fewest_gpus = 0;  ///< On any of its nodes.
    std::map<TaskId, Attempt> attempts{};

    /// Whether every task got the right data, at any speed.
    [[nodiscard]] bool is_correct() const;
    /// The lowest GB/s that a task measured, or 0.
    [[nodiscard]] double speed() const;
    /// Whether NVLink joins all of its nodes, so that it needs no network.
    [[nodiscard]] bool is_within_clique() const;
    /// Whether it failed because Slurm's cgroups hide the GPUs of a node's tasks from each other.
    [[nodiscard]] bool has_hidden_gpus() const;
    /// For a pair.
    [[nodiscard]] int partner_of(int node) const { return nodes.front() == node ? nodes.back() : nodes.front(); }
};

struct StepFacts {
    std::vector<NodeFacts> nodes;
    std::vector<Trial> trials{};  ///< The first has all nodes that could take part.
    int leader = 0;
    bool tests_nccl = true;
    std::string required_network{};  ///< NCCL_NET

    [[nodiscard]] std::vector<int> nodes_taking_part() const;
    /// If so, no trial says anything about a node.
    [[nodiscard]] bool has_hidden_gpus() const { return has_any(trials, std::mem_fn(&Trial::has_hidden_gpus)); }
    /// The one that NCCL first chose on a node.
    [[nodiscard]] Network network_of(int node) const;
};

/// The result of `nccl-nodes` for each node, by its place. Where NCCL is not tested, only a missing node has one.
std::map<int, Result> judge_nodes(const StepFacts& facts);

}  // namespace gpuenv::health
