#pragma once

#include <map>
#include <set>

#include "api/device.hpp"

namespace gpuenv::probe {

/// What all the blocks of one launch handed in.
class SmAnswers {
public:
    explicit SmAnswers(std::vector<device::Answer> answers) : answers_(std::move(answers)) {}

    /// Throws StopCheck unless every block gave `expected` or, with none, what most blocks gave. `can_all_be_wrong`
    /// is for a test of something that the SMs share.
    void require_right(std::optional<u64> expected, std::size_t sm_count, bool can_all_be_wrong = false) const;

    [[nodiscard]] std::size_t sms_reached() const;
    /// Of the slowest block.
    [[nodiscard]] double seconds() const;
    /// The SMs that took far longer than others with as many blocks, and how many times as long.
    [[nodiscard]] std::map<u32, double> slow_sms() const;

private:
    std::vector<device::Answer> answers_;
};

/// "SM 3, 17"
std::string name_sms(const std::set<u32>& sms);

}  // namespace gpuenv::probe
