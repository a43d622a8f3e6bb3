// The public C API. No exception leaves it.
#include <gpuenv/gpuenv.h>
#include <unistd.h>

#include "gate/supervisor.hpp"
#include "health/check_call.hpp"

using namespace gpuenv;

struct gpuenv_check {
    health::CheckRequest request;
    health::CheckAnswer answer;
    std::string error;
    std::atomic<bool> is_cancelled = false;

    void begin_run() {
        answer = {};
        request.environment = read_environment(environ);
        request.caller = getpid();
    }
};

namespace {

/// Only a result can be GPUENV_PROBLEM. An error never is.
template <typename Work>
int guarded(gpuenv_check* check, Work work) noexcept {
    if (check == nullptr) return GPUENV_BAD_USAGE;
    try {
        check->error.clear();
        return static_cast<int>(work());
    } catch (const Error& error) {
        check->error = error.what();
        return error.status() == Exit::usage ? GPUENV_BAD_USAGE : GPUENV_UNCHECKED;
    } catch (const std::exception& error) {
        check->error = error.what();
        return GPUENV_UNCHECKED;
    }
}

const char* find_text(const TextMap& texts, const char* name) {
    const auto found = name == nullptr ? texts.end() : texts.find(std::string_view(name));
    return found == texts.end() ? nullptr : found->second.c_str();
}

}  // namespace

const char* gpuenv_version() {
    return GPUENV_VERSION;
}

gpuenv_check* gpuenv_check_new() {
    try {
        auto check = std::make_unique<gpuenv_check>();
        check->request.set("config", text_of(read_environment(environ), "GPUENV_CONFIG"));
        return check.release();
    } catch (const std::exception&) {
        return nullptr;
    }
}

void gpuenv_check_free(gpuenv_check* check) {
    delete check;
}

int gpuenv_check_set(gpuenv_check* check, const char* option, const char* value) {
    return guarded(check, [&] {
        if (option == nullptr || value == nullptr) refuse("an option and its value cannot be NULL");
        check->request.set(option, value);
        return Exit::fine;
    });
}

void gpuenv_check_on_message(gpuenv_check* check, void (*show)(const char*, void*), void* context) {
    if (check == nullptr) return;
    check->request.show_progress = [=](const std::string& line) {
        if (show != nullptr) show(line.c_str(), context);
    };
}

int gpuenv_check_run(gpuenv_check* check) {
    const int status = guarded(check, [&] {
        check->begin_run();
        check->answer = health::ask_check_worker(check->request, check->is_cancelled);
        return check->answer.status;
    });
    if (check != nullptr) check->is_cancelled = false;
    return status;
}

void gpuenv_check_cancel(gpuenv_check* check) {
    static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler may call this");
    if (check != nullptr) check->is_cancelled = true;
}

int gpuenv_check_run_gate(gpuenv_check* check) {
    bool drain = false;
    guarded(check, [&] {
        check->begin_run();
        const gate::GateOutcome outcome = gate::run_gate(check->request);
        drain = outcome.drain;
        check->answer = health::answer_from(outcome.report, {{"drain", drain}, {"notices", outcome.notices}});
        for (const std::string& notice : outcome.notices) check->request.show_progress(printable(notice));
        return Exit::fine;
    });
    return drain ? GPUENV_PROBLEM : GPUENV_FINE;
}

size_t gpuenv_check_count(const gpuenv_check* check) {
    return check == nullptr ? 0 : check->answer.results.size();
}

const char* gpuenv_check_field(const gpuenv_check* check, size_t index, const char* field) {
    return index < gpuenv_check_count(check) ? find_text(check->answer.results[index], field) : nullptr;
}

const char* gpuenv_check_report(const gpuenv_check* check, const char* format) {
    return check == nullptr ? nullptr : find_text(check->answer.reports, format);
}

const char* gpuenv_check_error(const gpuenv_check* check) {
    return check == nullptr ? "the handle is NULL" : check->error.c_str();
}
