#include "explain/pattern_set.hpp"

#include <bit>
#include <cstring>
#include <stdexcept>

namespace gpuenv::explain {
namespace {

constexpr std::size_t anchor_size = 5;
constexpr unsigned hash_bits = 17;

// An anchor that is common in healthy logs would only make the search slower.
constexpr std::string_view common_text =
    "NCCL INFO Channel via NET/ comm rank nranks cudaDev Connected WARNING Warning: site-packages/torch/python "
    "Epoch epoch step iteration batch loss learning rate training validation samples tokens memory elapsed time "
    "checkpoint model process completed loading device of the in the to the";

std::size_t hash_of(std::uint64_t eight_bytes) {
    static_assert(std::endian::native == std::endian::little);
    return ((eight_bytes << (64 - 8 * anchor_size)) * 0x9E3779B97F4A7C15ULL) >> (64 - hash_bits);
}

std::size_t hash_at(std::string_view text, std::size_t at) {
    std::uint64_t bytes = 0;
    if (at + sizeof bytes <= text.size()) {
        std::memcpy(&bytes, text.data() + at, sizeof bytes);
    } else {
        std::memcpy(&bytes, text.data() + at, anchor_size);
    }
    return hash_of(bytes);
}

/// How often each hash comes in the patterns and in ordinary text. What many patterns share is common in logs too.
std::vector<std::uint16_t> count_hashes(const Strings& patterns) {
    std::vector<std::uint16_t> counts(std::size_t{1} << hash_bits);
    const auto add = [&](std::string_view text, std::uint16_t weight) {
        for (std::size_t at = 0; at + anchor_size <= text.size(); ++at) counts[hash_at(text, at)] += weight;
    };
    for (const std::string& pattern : patterns) add(pattern, 1);
    add(common_text, 100);
    return counts;
}

std::size_t rarest_place_in(std::string_view part, const std::vector<std::uint16_t>& counts) {
    const auto count_at = [&](std::size_t at) { return counts[hash_at(part, at)] + counts[hash_at(part, at + 1)]; };
    std::size_t rarest = 0;
    for (std::size_t at = 1; at + anchor_size < part.size(); ++at) {
        if (count_at(at) < count_at(rarest)) rarest = at;
    }
    return rarest;
}

std::optional<PatternSet::Match> match_parts(std::size_t pattern, const Strings& parts, std::string_view line) {
    PatternSet::Match match{pattern, line.find(parts.front()), 0};
    for (const std::string& part : parts) {
        const std::size_t at = line.find(part, match.end);
        if (at == std::string_view::npos) return std::nullopt;
        match.end = at + part.size();
    }
    return match;
}

}  // namespace

PatternSet::PatternSet(const Strings& patterns) : first_anchor_(std::size_t{1} << hash_bits) {
    const std::vector<std::uint16_t> counts = count_hashes(patterns);
    for (const std::string& pattern : patterns) {
        const Strings& parts = parts_.emplace_back(split(pattern, '*'));
        const auto longest =
            std::max_element(parts.begin(), parts.end(), [](auto& a, auto& b) { return a.size() < b.size(); });
        if (longest == parts.end() || longest->size() <= anchor_size)
            throw std::logic_error("a pattern is too short: " + pattern);
        const std::size_t place = rarest_place_in(*longest, counts);
        for (const std::size_t offset : {place, place + 1}) {
            std::uint16_t& first = first_anchor_[hash_at(*longest, offset)];
            anchors_.push_back({parts_.size() - 1, *longest, offset, first});
            first = static_cast<std::uint16_t>(anchors_.size());
        }
    }
}

bool PatternSet::Anchor::fits(std::string_view text, std::size_t at) const {
    if (at < offset || at - offset + part.size() > text.size()) return false;
    const char* start = text.data() + at - offset;
    return start[0] == part.front() && start[part.size() - 1] == part.back() &&
           std::memcmp(start, part.data(), part.size()) == 0;
}

std::size_t PatternSet::next_candidate(std::string_view text, std::size_t from) const {
    const std::uint16_t* table = first_anchor_.data();
    const auto has_anchor = [&](std::size_t at) {
        std::uint64_t bytes = 0;
        std::memcpy(&bytes, text.data() + at, sizeof bytes);
        return table[hash_of(bytes)];
    };
    for (std::size_t at = from; at + anchor_size <= text.size();) {
        // Nearly all of the time is spent here, so four places share one branch.
        while (at + 16 <= text.size() &&
               (has_anchor(at) | has_anchor(at + 2) | has_anchor(at + 4) | has_anchor(at + 6)) == 0)
            at += 8;
        for (const std::size_t end = at + 8; at < end && at + anchor_size <= text.size(); at += 2) {
            for (std::uint16_t next = table[hash_at(text, at)]; next != 0; next = anchors_[next - 1].next) {
                if (anchors_[next - 1].fits(text, at)) return at;
            }
        }
    }
    return std::string_view::npos;
}

void PatternSet::match(std::string_view line, std::vector<Match>& matches) const {
    matches.clear();
    for (std::size_t at = 0; (at = next_candidate(line, at)) != std::string_view::npos; at += 2) {
        for (std::uint16_t next = first_anchor_[hash_at(line, at)]; next != 0; next = anchors_[next - 1].next) {
            const Anchor& anchor = anchors_[next - 1];
            if (!anchor.fits(line, at) ||
                has_any(matches, [&](auto& known) { return known.pattern == anchor.pattern; }))
                continue;
            const Strings& parts = parts_[anchor.pattern];
            const std::size_t start = at - anchor.offset;
            matches.push_back(parts.size() == 1
                                  ? Match{anchor.pattern, start, start + anchor.part.size()}
                                  : match_parts(anchor.pattern, parts, line).value_or(Match{anchor.pattern, 0, 0}));
        }
    }
    // Those that failed were kept until now, so that each pattern is tried only once.
    std::erase_if(matches, [](const Match& match) { return match.end == 0; });
}

}  // namespace gpuenv::explain
