#include "base/deadline.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <memory>

#include "base/message.hpp"

namespace gpuenv {
namespace {

/// Why the work must be given up. Nothing once it is `done`.
std::optional<std::string> watch_work(const std::shared_future<void>& done, const FileWatch& watch, Seconds total,
                                      Seconds per_file) {
    Countdown for_all(total);
    Countdown for_file(per_file);
    FileWatch::State last;
    while (true) {
        const auto turn = for_all.next_turn();
        if (done.wait_for(turn) == std::future_status::ready) return std::nullopt;
        const FileWatch::State now = watch.state();
        if (std::exchange(last, now) != now || now.path.empty()) for_file = Countdown(per_file);
        if (turn.count() > 0 && for_file.next_turn().count() > 0) continue;
        return now.path.empty() ? fmt::format("timed out after {:g} s", total.count())
                                : fmt::format("the file system of {} does not answer", now.path);
    }
}

}  // namespace

std::optional<pthread_t> start_thread(std::function<void()> work) {
    auto owned = std::make_unique<std::function<void()>>(std::move(work));
    const auto run = [](void* argument) -> void* {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        const std::unique_ptr<std::function<void()>> own_work(static_cast<std::function<void()>*>(argument));
        (*own_work)();
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{1} << 20U);
    pthread_t thread{};
    const bool has_started = pthread_create(&thread, &attributes, run, owned.get()) == 0;
    pthread_attr_destroy(&attributes);
    if (!has_started) return std::nullopt;
    (void)owned.release();
    return thread;
}

Deadline::Deadline(Seconds total, Seconds per_file, const std::string& subject) {
    watcher_ = start_thread([this, done = done_.get_future().share(), total, per_file, subject] {
        if (const auto reason = watch_work(done, watch_, total, per_file)) {
            tell(fmt::format("{}: {}; tell the admin", subject, *reason));
            _exit(1);
        }
    });
}

Deadline::~Deadline() {
    done_.set_value();
    if (watcher_) pthread_join(*watcher_, nullptr);
}

}  // namespace gpuenv
