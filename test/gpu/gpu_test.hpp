#pragma once

#include "base/error.hpp"
#include "base/json.hpp"
#include "checks/outcome.hpp"
#include "checks/test_memory.hpp"

namespace gpuenv::probe {

/// What the program has found so far. Lines for people go out at once, so that they survive a crash.
class Findings {
public:
    explicit Findings(bool is_for_program) : is_for_program_(is_for_program) {}

    void say(const std::string& line) const;
    void add(const char* list, const Json& item);
    void note(Exit verdict);
    void note_error(const std::string& error);
    /// `work` gives details, and throws StopCheck unless the behaviour holds.
    void test(const Device& gpu, const std::string& behaviour, const std::function<std::string()>& work);
    /// Prints the JSON, if that is wanted.
    [[nodiscard]] Exit finish();

private:
    bool is_for_program_;
    Exit verdict_ = Exit::fine;
    Json json_{{"error", nullptr}, {"tests", Json::array()}, {"sweep", Json::array()}, {"levels", Json::array()}};
};

inline void insist(bool holds, const std::string& otherwise) {
    if (!holds) throw StopCheck(Status::failed, otherwise);
}

/// Runs the passive and quick checks, and times each stage.
void run_levels(Findings& findings);

// `is_small` keeps them short enough for compute-sanitizer.
void test_memory_kernels(const Device& gpu, TestMemory& memory, bool is_small, Findings& findings);
void test_sm_kernels(const Device& gpu, TestMemory& memory, bool is_small, Findings& findings);

void compare_sweeps(const Device& gpu, TestMemory& memory, Findings& findings);

}  // namespace gpuenv::probe
