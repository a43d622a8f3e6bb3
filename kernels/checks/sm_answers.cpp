#include "checks/sm_answers.hpp"

#include <fmt/ranges.h>

#include "health/history.hpp"

namespace gpuenv::probe {
namespace {

// Healthy groups of SMs differ in their clocks by a few percent, and the timer of an older GPU ticks once a
// microsecond.
constexpr double slow_factor = 1.25;
constexpr double slow_nanoseconds = 20'000;

StopCheck suspect_check(std::string_view sign) {
    return cannot_run(fmt::format("{}, so the fault is probably in this check or its compiler", sign), Status::warned);
}

}  // namespace

void SmAnswers::require_right(std::optional<u64> expected, std::size_t sm_count, bool can_all_be_wrong) const {
    const auto silent = std::ranges::count(answers_, 0U, &device::Answer::is_given);
    if (silent > 0) {
        throw StopCheck(Status::failed, fmt::format("{} of {} blocks gave no answer", silent, answers_.size()),
                        Reason::may_be_shared);
    }
    std::map<u64, std::size_t> votes;
    for (const device::Answer& answer : answers_) ++votes[answer.digest];
    const auto most = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
    if (!expected && 2 * most->second <= answers_.size()) throw suspect_check("no answer has a majority of the SMs");

    std::set<u32> wrong;
    for (const device::Answer& answer : answers_) {
        if (answer.digest != expected.value_or(most->first)) wrong.insert(answer.sm);
    }
    if (wrong.empty()) return;
    if (votes.size() == 1 && !can_all_be_wrong) throw suspect_check("every SM gave the same unexpected answer");
    throw StopCheck(Status::failed,
                    fmt::format("wrong answer from {} of {} SMs: {}", wrong.size(), sm_count, name_sms(wrong)),
                    wrong.size() < sm_count ? Reason::other : Reason::may_be_shared);
}

std::size_t SmAnswers::sms_reached() const {
    std::set<u32> sms;
    for (const device::Answer& answer : answers_) sms.insert(answer.sm);
    return sms.size();
}

double SmAnswers::seconds() const {
    u64 longest = 0;
    for (const device::Answer& answer : answers_) longest = std::max(longest, answer.nanoseconds);
    return static_cast<double>(longest) / 1e9;
}

std::map<u32, double> SmAnswers::slow_sms() const {
    struct Work {
        std::size_t blocks = 0;
        double nanoseconds = 0;
    };
    std::map<u32, Work> by_sm;
    for (const device::Answer& answer : answers_) {
        Work& work = by_sm[answer.sm];
        work = {work.blocks + 1, std::max(work.nanoseconds, static_cast<double>(answer.nanoseconds))};
    }
    std::map<std::size_t, std::vector<double>> by_blocks;
    for (const auto& [sm, work] : by_sm) by_blocks[work.blocks].push_back(work.nanoseconds);
    std::map<std::size_t, double> usual;
    for (const auto& [blocks, times] : by_blocks) usual[blocks] = health::median(times);

    std::map<u32, double> slow;
    for (const auto& [sm, work] : by_sm) {
        const double others = usual.at(work.blocks);
        if (work.nanoseconds > others * slow_factor + slow_nanoseconds) slow[sm] = work.nanoseconds / others;
    }
    return slow;
}

std::string name_sms(const std::set<u32>& sms) {
    return "SM " + excerpt(fmt::format("{}", fmt::join(sms, ", ")), 60);
}

}  // namespace gpuenv::probe
