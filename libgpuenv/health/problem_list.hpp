#pragma once

#include <set>
#include <tuple>

#include "health/report.hpp"

namespace gpuenv::health {

/// Whether a result of `report` failed, warned, or left something unchecked.
bool is_problem(const Result& result, const Report& report);

/// The problems of one node or of many, for people. The gravest come first, and those that say the same share a line.
class ProblemList {
public:
    /// Passes over a result that is no problem. `node` is empty in a report about one node.
    void add(const Result& result, const Report& report, const std::string& node);

    /// Empty if there is none.
    [[nodiscard]] std::string text() const;

private:
    struct Line {
        Result first;
        Strings checks{};
        Strings nodes{};
        std::set<std::string> subjects{};  ///< "n5 GPU 1 (GPU-3f9a61c0)", for each GPU or port that it is about.
    };

    std::map<std::tuple<int, const Check*, std::string>, Line> lines_;
};

}  // namespace gpuenv::health
