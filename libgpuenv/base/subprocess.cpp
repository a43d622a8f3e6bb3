#include "base/subprocess.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/child_process.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace gpuenv {
namespace {

using End = Outcome::End;

constexpr std::size_t output_limit = std::size_t{8} << 20U;
constexpr std::size_t errors_limit = std::size_t{1} << 20U;

/// The channels to the child, named by the descriptor that each becomes there.
enum Channel { input_fd, output_fd, errors_fd, ending_fd, channel_count };
using Channels = std::array<Descriptor, channel_count>;

struct Ending {
    End end;
    int code;
};

// The keeper stands between the caller and the command. It leads the command's process group and kills it when the
// caller dies, and it is the only process that the caller ever waits for. The caller may have threads, so the
// keeper's two functions allocate nothing.

Ending spawn_and_wait(char* const* arguments, char* const* environment) {
    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t child = 0;
    if (const int error = posix_spawn(&child, arguments[0], nullptr, &attributes, arguments, environment)) {
        return {End::not_started, error};
    }
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (sigwaitinfo(&signals, nullptr) == SIGTERM) return {End::killed, SIGTERM};
    }
    return WIFEXITED(status) ? Ending{End::exited, WEXITSTATUS(status)} : Ending{End::killed, WTERMSIG(status)};
}

[[noreturn]] void become_keeper(pid_t caller, const Channels& channels, char* const* arguments,
                                char* const* environment) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    (void)std::signal(SIGCHLD, SIG_DFL);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != caller) _exit(1);

    // Out of the way first: a caller with closed standard streams has channels among the low numbers.
    std::array<int, channel_count> moved{};
    for (int i = 0; i < channel_count; ++i) moved[i] = fcntl(channels[i].get(), F_DUPFD, channel_count);
    for (int i = 0; i < channel_count; ++i) {
        if (dup2(moved[i], i) < 0) _exit(1);
    }
    if (!close_descriptors_from(channel_count)) _exit(1);
    fcntl(ending_fd, F_SETFD, FD_CLOEXEC);

    const Ending ending = spawn_and_wait(arguments, environment);
    send(ending_fd, &ending, sizeof ending, MSG_NOSIGNAL);
    kill(0, SIGKILL);
    _exit(1);
}

/// A running command, as its caller sees it.
class Child {
public:
    explicit Child(const Command& command) : command_(command), unsent_(command.input), countdown_(command.timeout) {
        Channels far_ends;
        for (int i = 0; i < channel_count; ++i) {
            // Output uses pipes, since a script cannot reopen a socket as /dev/stderr. The rest use sockets, since a
            // write to them can be kept from raising SIGPIPE.
            std::array<int, 2> ends{};
            const int status = i == output_fd || i == errors_fd
                                   ? pipe2(ends.data(), O_CLOEXEC)
                                   : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
            if (status != 0) fail("cannot start {}: {}", command.arguments.front(), errno_text());
            channels_[i] = Descriptor(ends[0]);
            far_ends[i] = Descriptor(ends[1]);
            fcntl(ends[0], F_SETFL, O_NONBLOCK);
        }
        const auto arguments = c_strings(command.arguments);
        const auto environment = c_strings(command.environment);
        const pid_t caller = getpid();
        keeper_ = fork();
        if (keeper_ < 0) fail("cannot start {}: {}", command.arguments.front(), errno_text());
        if (keeper_ == 0) become_keeper(caller, far_ends, arguments.data(), environment.data());
    }
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    ~Child() {
        kill(keeper_, SIGKILL);  // On its own too, in case it does not lead a group yet.
        kill(-keeper_, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
    }

    Outcome finish() {
        while (true) {
            const auto left = countdown_.next_turn();
            if (left.count() <= 0 || (command_.is_cancelled != nullptr && *command_.is_cancelled))
                return ended({End::timed_out, 0});
            if (outcome_.output.size() > output_limit) return ended({End::flooded, 0});

            std::array<pollfd, channel_count> watched{};
            for (int i = 0; i < channel_count; ++i) watched[i] = {channels_[i].get(), POLLIN, 0};
            watched[input_fd].events = POLLOUT;
            if (poll(watched.data(), watched.size(), static_cast<int>(left.count())) <= 0) continue;

            if (watched[input_fd].revents != 0) send_input();
            // The keeper's word ends the wait, not the end of the output, which a stray daemon could hold open.
            // One read empties a pipe, so whatever was written before that word is taken here.
            take_output();
            take_errors();
            if (watched[ending_fd].revents != 0) return ended(read_ending());
        }
    }

private:
    void send_input() {
        const ssize_t sent = send(channels_[input_fd].get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
        if (sent > 0) unsent_.remove_prefix(static_cast<std::size_t>(sent));
        if (unsent_.empty() || (sent < 0 && errno != EAGAIN)) channels_[input_fd].close();
    }

    std::string take(Channel channel) {
        const int fd = channels_[channel].get();
        if (fd < 0) return {};
        block_.resize(static_cast<std::size_t>(std::max(fcntl(fd, F_GETPIPE_SZ), 1)));
        const ssize_t count = read(fd, block_.data(), block_.size());
        if (count == 0) channels_[channel].close();
        return count > 0 ? block_.substr(0, static_cast<std::size_t>(count)) : std::string();
    }

    void take_output() {
        std::string& output = outcome_.output;
        output += take(output_fd);
        if (!command_.on_line) return;
        for (std::size_t end = output.find('\n'); end != std::string::npos; end = output.find('\n')) {
            countdown_ = Countdown(command_.on_line(std::string_view(output).substr(0, end)));
            output.erase(0, end + 1);
        }
    }

    void take_errors() { outcome_.errors += take(errors_fd).substr(0, errors_limit - outcome_.errors.size()); }

    Ending read_ending() {
        Ending ending{};
        const bool whole = read(channels_[ending_fd].get(), &ending, sizeof ending) == sizeof ending;
        return whole ? ending : Ending{End::killed, SIGKILL};
    }

    Outcome ended(Ending ending) {
        outcome_.end = ending.end;
        outcome_.code = ending.code;
        countdown_.next_turn();
        outcome_.time_left = countdown_.left();
        return std::move(outcome_);
    }

    const Command& command_;
    std::string_view unsent_;
    Channels channels_;
    pid_t keeper_ = -1;
    Countdown countdown_;
    std::string block_;
    Outcome outcome_;
};

}  // namespace

std::string Outcome::describe() const {
    switch (end) {
        case End::exited:
            return fmt::format("exited with status {}", code);
        case End::killed:
            return fmt::format("was killed by signal {}", code);
        case End::not_started:
            return fmt::format("could not be started ({})", std::generic_category().message(code));
        case End::timed_out:
            return "timed out";
        case End::flooded:
            break;
    }
    return fmt::format("printed more than {} MiB", output_limit >> 20U);
}

Outcome run(const Command& command) {
    return Child(command).finish();
}

std::vector<char*> c_strings(const Strings& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

}  // namespace gpuenv
