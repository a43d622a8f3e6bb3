#pragma once

#include <cstdint>

#include "base/text.hpp"

namespace gpuenv::explain {

/// Searches for many patterns at once, at nearly the speed of reading. A pattern is text in which * stands for anything
/// within a line. One of its parts must have at least six characters.
class PatternSet {
public:
    explicit PatternSet(const Strings& patterns);

    struct Match {
        std::size_t pattern;  ///< By its place in the list.
        std::size_t start;
        std::size_t end;
    };

    /// A place at or after `from` where a pattern may match, or npos. None matches in a line before that place's.
    [[nodiscard]] std::size_t next_candidate(std::string_view text, std::size_t from) const;
    /// Replaces `matches` with the first match of each pattern that has one.
    void match(std::string_view line, std::vector<Match>& matches) const;

private:
    /// Five bytes of a pattern's longest part. Each pattern has two, at neighbouring places, so that a search needs to
    /// look only at every second place.
    struct Anchor {
        std::size_t pattern;
        std::string part;
        std::size_t offset;  ///< Within the part.
        std::uint16_t next;  ///< The next with the same hash, as in `first_anchor_`.

        [[nodiscard]] bool fits(std::string_view text, std::size_t at) const;
    };

    std::vector<Strings> parts_;
    std::vector<Anchor> anchors_;
    std::vector<std::uint16_t> first_anchor_;  ///< By hash. Counted from 1, so that 0 is none.
};

}  // namespace gpuenv::explain
