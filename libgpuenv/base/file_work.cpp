#include "base/file_work.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/child_process.hpp"

namespace gpuenv {
namespace {

/// Each string as "SIZE:BYTES", and then "=STATUS", which also shows that nothing is missing.
std::string answer_of(const std::function<Strings()>& work) {
    Strings strings;
    Exit status = Exit::fine;
    try {
        strings = work();
    } catch (const std::exception& error) {
        const auto* own = dynamic_cast<const Error*>(&error);
        strings = {error.what()};
        status = own == nullptr ? Exit::unchecked : own->status();
    }
    std::string answer;
    for (const std::string& text : strings) answer += std::to_string(text.size()) + ':' + text;
    return answer + '=' + std::to_string(static_cast<int>(status));
}

[[noreturn]] void work_as_child(const std::function<Strings()>& work, FileWatch& watch, int pipe, int kept) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int output = kept == 0 ? 1 : 0;
    dup2(pipe, output);
    (void)close_descriptors_from(output + 1, kept);  // Nobody must be left waiting for the end of a pipe.
    const FileWatch::Reporting reporting(watch);
    const std::string answer = answer_of(work);
    for (std::size_t sent = 0; sent < answer.size();) {
        const ssize_t count = write(output, answer.data() + sent, answer.size() - sent);
        if (count < 0) break;
        sent += count;
    }
    _exit(0);
}

}  // namespace

FileHangs::FileHangs(const Path& waited_for, Seconds timeout)
    : Error(Exit::unchecked,
            fmt::format("cannot read {}: its file system did not answer in {:g} s",
                        waited_for.empty() ? "a file" : printable(waited_for.native()), timeout.count())),
      file(waited_for) {}

FileWork::FileWork(const std::function<Strings()>& work, int kept) : watch_(in_shared_memory<FileWatch>()) {
    std::array ends{-1, -1};
    if (pipe2(ends.data(), O_CLOEXEC) == 0) child_ = fork();
    if (child_ == 0) work_as_child(work, *watch_, ends[1], kept);
    pipe_ = Descriptor(ends[0]);
    Descriptor(ends[1]).close();
    if (child_ < 0) received_ = answer_of(work);
}

FileWork::~FileWork() {
    if (child_ > 0 && kill(child_, SIGKILL) == 0) ends_within(Seconds(0.1));
}

bool FileWork::ends_within(Seconds timeout) {
    std::array<char, 16384> block;
    for (Countdown countdown(timeout); child_ > 0;) {
        const auto turn = countdown.next_turn();
        pollfd watched{pipe_.get(), POLLIN, 0};
        if (poll(&watched, 1, static_cast<int>(turn.count())) <= 0) {
            if (turn.count() == 0) return false;
        } else if (const ssize_t count = read(pipe_.get(), block.data(), block.size()); count > 0) {
            received_.append(block.data(), count);
        } else if (count == 0) {
            TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
            child_ = -1;
        }
    }
    return true;
}

Strings FileWork::result(Seconds timeout) {
    if (!ends_within(timeout)) throw FileHangs(watch_->state().path, timeout);
    Strings strings;
    std::string_view rest = received_;
    for (std::size_t colon = 0; (colon = rest.find(':')) != std::string_view::npos;) {
        const std::size_t size = parse_number(rest.substr(0, colon)).value_or(0);
        rest.remove_prefix(colon + 1 + strings.emplace_back(rest.substr(colon + 1, size)).size());
    }
    if (rest == "=0") return strings;
    if (rest.size() == 2 && rest[0] == '=') throw Error(static_cast<Exit>(rest[1] - '0'), strings.at(0));
    throw Error(Exit::unchecked, "the process that read gpuenv's files was killed; try again");
}

}  // namespace gpuenv
