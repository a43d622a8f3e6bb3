// swapcontext makes a system call, which would be most of a test's time. So it only starts a fiber, and a jump resumes
// it. A fortified build takes a jump to another stack for an attack.
#undef _FORTIFY_SOURCE
#include "fibers.hpp"

#include <ucontext.h>

#include <csetjmp>
#include <cstdlib>
#include <memory>
#include <vector>

#include "language.hpp"

namespace simgpu {
namespace {

struct Fiber {
    std::jmp_buf paused;
    std::array<char, 32768> stack;
};

struct Scheduler {
    std::jmp_buf waiting;
    std::vector<std::unique_ptr<Fiber>> fibers;
    const std::function<void()>* work = nullptr;  ///< Set while a block runs, or if a bad access has ended one.
    unsigned finished = 0;
};

thread_local Scheduler scheduler;

[[noreturn]] void serve_blocks() {
    while (true) {
        __syncthreads();
        (*scheduler.work)();
        ++scheduler.finished;
    }
}

void add_fiber() {
    place.thread.x = static_cast<unsigned>(scheduler.fibers.size());
    Fiber& fiber = *scheduler.fibers.emplace_back(std::make_unique_for_overwrite<Fiber>());
    ucontext_t start;
    if (getcontext(&start) != 0) std::abort();
    start.uc_stack = {fiber.stack.data(), 0, fiber.stack.size()};
    makecontext(&start, serve_blocks, 0);
    if (_setjmp(scheduler.waiting) == 0) setcontext(&start);
}

void resume(unsigned thread) {
    place.thread.x = thread;
    if (_setjmp(scheduler.waiting) == 0) _longjmp(scheduler.fibers[thread]->paused, 1);
}

}  // namespace

void run_with_barriers(unsigned threads, const std::function<void()>& work,
                       const std::function<void()>& after_each_turn) {
    if (std::exchange(scheduler.work, &work) != nullptr) scheduler.fibers.clear();
    while (scheduler.fibers.size() < threads) add_fiber();
    for (scheduler.finished = 0; scheduler.finished < threads; after_each_turn()) {
        for (unsigned thread = 0; thread < threads; ++thread) resume(thread);
    }
    scheduler.work = nullptr;
}

}  // namespace simgpu

void __syncthreads() {  // NOLINT(bugprone-reserved-identifier)
    using namespace simgpu;
    if (_setjmp(scheduler.fibers[place.thread.x]->paused) == 0) _longjmp(scheduler.waiting, 1);
}
