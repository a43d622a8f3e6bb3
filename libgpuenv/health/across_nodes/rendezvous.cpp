#include "health/across_nodes/rendezvous.hpp"

#include <list>
#include <numeric>
#include <thread>

#include "base/random.hpp"
#include "health/across_nodes/sockets.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::health {
namespace {

/// For each message of a greeting. Another program on one of the ports may never answer.
constexpr Seconds greeting_limit{2};

/// What the two sides sign. With a new number from each, a proof is good only once. With both ends of the connection,
/// a stranger who has taken one of the ports cannot pass the proofs on, and then speak for a task.
struct Greeting {
    std::string task_end;
    std::string leader_end;
    Hello hello;
    Challenge challenge;

    [[nodiscard]] std::string text_for(const char* signer) const {
        return fmt::format("gpuenv {}\n{}\n{}\n{} {} {}\n{}\n{}\n", signer, task_end, leader_end, hello.step,
                           hello.task.node, hello.task.task, hello.nonce, challenge.nonce);
    }
};

/// A node's name need not be a host name.
std::vector<HostAddress> addresses_of(const std::string& node, const Environment& environment) {
    return resolve_host(SlurmSite(environment).address_of(node));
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

bool greet_leader(Connection& connection, const StepLayout& step, const Signer& signer) {
    const Hello hello{step.name, step.own, random_token()};
    connection.send(hello);
    const auto first = connection.receive(greeting_limit, longest_greeting);
    const auto* challenge = message_as<Challenge>(first);
    if (challenge == nullptr) return false;
    const Greeting greeting{own_end(connection.descriptor()), other_end(connection.descriptor()), hello, *challenge};
    connection.send(Proof{signer.sign(greeting.text_for("task"))});
    const auto second = connection.receive(greeting_limit, longest_greeting);
    const auto* proof = message_as<Proof>(second);
    return proof != nullptr && signer.accepts(proof->signature, greeting.text_for("leader"));
}

Connection call_leader(const std::vector<HostAddress>& hosts, const StepLayout& step, const Signer& signer) {
    for (int port = step.first_port; port < step.first_port + ports_per_step; ++port) {
        for (const HostAddress& host : hosts) {
            Connection connection(connect_to(host, port, greeting_limit));
            if (greet_leader(connection, step, signer)) return connection;
        }
    }
    return Connection();
}

/// The leader's open port. It never waits for one caller, so a stranger cannot hold up the step's tasks.
class Reception {
public:
    Reception(Descriptor listener, Connection own_task, const StepLayout& step, const Signer& signer)
        : listener_(std::move(listener)), step_(step), signer_(signer) {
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
        std::optional<Greeting> greeting{};  ///< Once it has been challenged.
    };

    static constexpr std::size_t most_strangers = 256;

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

    /// A task that gave up waiting for an answer calls again.
    [[nodiscard]] bool is_expected(const Hello& hello) const {
        const auto earlier = followers_.find(hello.task);
        return hello.step == step_.name && step_.has(hello.task) &&
               (earlier == followers_.end() || !earlier->second.connection);
    }

    static void challenge(Caller& caller, const Hello& hello) {
        const int socket = caller.connection.descriptor();
        caller.greeting = {other_end(socket), own_end(socket), hello, {random_token()}};
        caller.connection.send(caller.greeting->challenge);
        caller.waited = {};
    }

    void admit_if_proven(Caller& caller, const Greeting& greeting, const Proof& proof) {
        if (!is_expected(greeting.hello) || !signer_.accepts(proof.signature, greeting.text_for("task")))
            return caller.connection.close();
        caller.connection.send(Proof{signer_.sign(greeting.text_for("leader"))});
        followers_[greeting.hello.task] = {std::exchange(caller.connection, Connection())};
    }

    void greet_callers() {
        for (Caller& caller : callers_) {
            const auto message = caller.connection.take(longest_greeting);
            const auto* hello = message_as<Hello>(message);
            const auto* proof = message_as<Proof>(message);
            if (hello != nullptr && !caller.greeting && is_expected(*hello)) {
                challenge(caller, *hello);
            } else if (proof != nullptr && caller.greeting) {
                admit_if_proven(caller, *caller.greeting, *proof);
            } else if (message || caller.waited.elapsed() > greeting_limit) {
                caller.connection.close();
            }
        }
        callers_.remove_if([](const Caller& caller) { return !caller.connection; });
    }

    /// Each new caller gets its two turns before a newer one can push it out.
    void accept_callers() {
        for (std::size_t count = 0; count < most_strangers; ++count) {
            Descriptor socket = accept_caller(listener_);
            if (!socket) return;
            callers_.push_back({Connection(std::move(socket))});
            if (callers_.size() > most_callers_) callers_.pop_front();
        }
    }

    Descriptor listener_;
    const StepLayout& step_;
    const Signer& signer_;
    std::size_t most_callers_ = std::accumulate(step_.tasks.begin(), step_.tasks.end(), 2 * most_strangers);
    std::list<Caller> callers_;
    Followers followers_;
};

}  // namespace

RendezvousEnd find_leader(const StepLayout& step, const StepLimits& limits, const Signer& signer,
                          const Environment& environment) {
    const Stopwatch watch;
    std::vector<HostAddress> hosts;
    for (int node = 0; node < step.possible_leaders(); ++node) {
        if (step.own == TaskId{node, 0}) {
            if (Descriptor listener = open_port(step, environment)) return {Connection(), std::move(listener)};
            continue;
        }
        for (const HostAddress& host : addresses_of(step.nodes[node], environment)) hosts.push_back(host);
        do {
            if (Connection leader = call_leader(hosts, step, signer)) return {std::move(leader)};
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
        } while (watch.elapsed() < (node + 1) * limits.arrival);
    }
    return {};
}

Followers gather_followers(Descriptor listener, Connection own_task, const StepLayout& step, const StepLimits& limits,
                           const Signer& signer) {
    allow_many_descriptors();
    return Reception(std::move(listener), std::move(own_task), step, signer).run(limits);
}

}  // namespace gpuenv::health
