#pragma once

#include <mutex>

#include "checks/outcome.hpp"

namespace gpuenv::probe {

using health::Event;

/// What `work` returns, or what it throws as an outcome.
CheckOutcome outcome_of(const std::function<CheckOutcome()>& work);

/// Sends events to gpuenv, from any thread.
class Reporter {
public:
    explicit Reporter(int fd);

    void send(const Event& event);
    void report(const std::string& check, const health::Subject& subject, const CheckOutcome& outcome,
                double seconds = 0);
    /// Says that the check begins, so that a hang or a crash can be blamed on it, and then what it found.
    CheckOutcome run(const std::string& check, const health::Subject& subject,
                     const std::function<CheckOutcome(const Progress&)>& work);
    void finish();

private:
    int fd_;
    std::mutex mutex_;
};

}  // namespace gpuenv::probe
