#include "health/across_nodes/rendezvous.hpp"

#include <list>
#include <thread>

#include "health/across_nodes/sockets.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::health {
namespace {

/// For each half of a greeting. Another program on one of the ports may never answer.
constexpr Seconds greeting_limit{2};

/// A node's name need not be a host name, so Slurm is asked for its NodeAddr.
std::vector<HostAddress> addresses_of(const std::string& node, const Environment& environment) {
    const auto rows = SlurmSite(environment).nodes({"%o"}, node);
    return resolve_host(rows.empty() ? node : rows.front().front());
}

Descriptor open_port(const StepLayout& step, const Environment& environment) {
    const auto addresses = where_to_listen(addresses_of(step.nodes.at(step.own.node), environment),
                                           addresses_of(step.nodes.at(step.own.node == 0 ? 1 : 0), environment));
    for (int port = step.first_port; port < step.first_port + ports_per_step; ++port) {
        for (const HostAddress& host : addresses) {
            if (Descriptor listener = listen_at(host, port)) return listener;
        }
    }
    return Descriptor();
}

Connection call_leader(const std::vector<HostAddress>& hosts, const StepLayout& step) {
    for (int port = step.first_port; port < step.first_port + ports_per_step; ++port) {
        for (const HostAddress& host : hosts) {
            Connection connection(connect_to(host, port, greeting_limit));
            connection.send(Hello{step.name, step.own});
            const auto answer = connection.receive(greeting_limit, longest_greeting);
            const auto* welcome = message_as<Welcome>(answer);
            if (welcome != nullptr && welcome->step == step.name) return connection;
        }
    }
    return Connection();
}

/// The leader's open port. It never waits for one caller, so a stranger cannot hold up the step's tasks.
class Reception {
public:
    Reception(Descriptor listener, Connection own_task, const StepLayout& step)
        : listener_(std::move(listener)), step_(step) {
        followers_[step.own] = {std::move(own_task)};
    }

    Followers run(const StepLimits& limits) {
        Countdown arrival(limits.arrival);
        Countdown all(limits.arrival + limits.work);
        for (auto turn = all.next_turn(); turn.count() > 0; turn = all.next_turn()) {
            const bool expects_more = arrival.next_turn().count() > 0 && !all_have_come();
            if (!expects_more && !has_any(followers_, [](const auto& entry) { return is_checking(entry.second); }))
                break;
            wait_for_input(watched(), turn);
            take_facts();
            greet_callers();
            accept_callers();
        }
        return std::move(followers_);
    }

private:
    struct Caller {
        Connection connection;
        Stopwatch waited{};
    };

    static constexpr std::size_t most_callers = 256;

    static bool is_checking(const Follower& follower) { return follower.connection && !follower.facts; }

    /// The nodes before the leader have had their time already.
    [[nodiscard]] bool all_have_come() const {
        for (int node = step_.own.node; node < std::ssize(step_.tasks); ++node) {
            for (int task = 0; task < step_.tasks[node]; ++task) {
                if (!followers_.contains({node, task})) return false;
            }
        }
        return true;
    }

    [[nodiscard]] std::vector<int> watched() const {
        std::vector descriptors{listener_.get()};
        for (const Caller& caller : callers_) descriptors.push_back(caller.connection.descriptor());
        for (const auto& [id, follower] : followers_) {
            if (is_checking(follower)) descriptors.push_back(follower.connection.descriptor());
        }
        return descriptors;
    }

    void take_facts() {
        for (auto& [id, follower] : followers_) {
            const auto message = is_checking(follower) ? follower.connection.take() : std::nullopt;
            if (const auto* facts = message_as<TaskFacts>(message)) follower.facts = *facts;
            if (message && !follower.facts) follower.connection.close();
        }
    }

    /// A task that gave up waiting for its welcome calls again.
    [[nodiscard]] bool is_expected(const Hello& hello) const {
        const auto earlier = followers_.find(hello.task);
        return hello.step == step_.name && step_.has(hello.task) &&
               (earlier == followers_.end() || !earlier->second.connection);
    }

    void greet_callers() {
        for (Caller& caller : callers_) {
            const auto message = caller.connection.take(longest_greeting);
            if (const auto* hello = message_as<Hello>(message); hello != nullptr && is_expected(*hello)) {
                caller.connection.send(Welcome{step_.name});
                followers_[hello->task] = {std::exchange(caller.connection, Connection())};
            } else if (message || caller.waited.elapsed() > greeting_limit) {
                caller.connection.close();
            }
        }
        callers_.remove_if([](const Caller& caller) { return !caller.connection; });
    }

    /// Each new caller gets a turn before a newer one can push it out.
    void accept_callers() {
        for (std::size_t count = 0; count < most_callers; ++count) {
            Descriptor socket = accept_caller(listener_);
            if (!socket) return;
            callers_.push_back({Connection(std::move(socket))});
            if (callers_.size() > most_callers) callers_.pop_front();
        }
    }

    Descriptor listener_;
    const StepLayout& step_;
    std::list<Caller> callers_;
    Followers followers_;
};

}  // namespace

RendezvousEnd find_leader(const StepLayout& step, const StepLimits& limits, const Environment& environment) {
    const Stopwatch watch;
    std::vector<HostAddress> hosts;
    for (int node = 0; node < step.possible_leaders(); ++node) {
        if (step.own == TaskId{node, 0}) {
            if (Descriptor listener = open_port(step, environment)) return {Connection(), std::move(listener)};
            continue;
        }
        for (const HostAddress& host : addresses_of(step.nodes[node], environment)) hosts.push_back(host);
        do {
            if (Connection leader = call_leader(hosts, step)) return {std::move(leader)};
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
        } while (watch.elapsed() < (node + 1) * limits.arrival);
    }
    return {};
}

Followers gather_followers(Descriptor listener, Connection own_task, const StepLayout& step, const StepLimits& limits) {
    allow_many_descriptors();
    return Reception(std::move(listener), std::move(own_task), step).run(limits);
}

}  // namespace gpuenv::health
