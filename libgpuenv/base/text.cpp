#include "base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <limits>
#include <utility>

namespace gpuenv {
namespace {

constexpr std::string_view blanks = " \t\r\n";

// <cctype> follows the locale, which belongs to the host program.
char ascii_lower(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

std::string shorten(std::string_view text, std::size_t limit) {
    if (text.size() <= limit) return std::string(text);
    while (limit > 0 && (static_cast<unsigned char>(text[limit]) & 0xC0U) == 0x80U) --limit;  // Not inside a character.
    return std::string(text.substr(0, limit)) + "...";
}

/// Insertions, deletions, substitutions and swaps of neighbours.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector table(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
    for (std::size_t i = 0; i <= from.size(); ++i) {
        for (std::size_t j = 0; j <= to.size(); ++j) {
            if (i == 0 || j == 0) {
                table[i][j] = i + j;
                continue;
            }
            const std::size_t substitution = table[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
            table[i][j] = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1, substitution});
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
                table[i][j] = std::min(table[i][j], table[i - 2][j - 2] + 1);
            }
        }
    }
    return table.back().back();
}

}  // namespace

std::string text_of(const TextMap& map, std::string_view key) {
    const auto found = map.find(key);
    return found == map.end() ? "" : found->second;
}

Strings split(std::string_view text, char separator) {
    Strings pieces;
    for (std::size_t start = 0; !text.empty() && start <= text.size();) {
        const std::size_t end = std::min(text.find(separator, start), text.size());
        pieces.emplace_back(text.substr(start, end - start));
        start = end + 1;
    }
    return pieces;
}

Strings words(std::string_view text, std::string_view separators) {
    const std::string gaps = std::string(blanks).append(separators);
    Strings found;
    for (std::size_t start = text.find_first_not_of(gaps); start != std::string_view::npos;) {
        const std::size_t end = text.find_first_of(gaps, start);
        found.emplace_back(text.substr(start, end - start));
        start = text.find_first_not_of(gaps, end);
    }
    return found;
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string join(const Strings& pieces, std::string_view separator) {
    return fmt::format("{}", fmt::join(pieces, separator));
}

std::string lowercase(std::string_view text) {
    std::string lowered(text);
    std::transform(lowered.begin(), lowered.end(), lowered.begin(), ascii_lower);
    return lowered;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                      [](char a, char b) { return ascii_lower(a) == ascii_lower(b); });
}

std::optional<int> parse_number(std::string_view text) {
    const auto number = parse_long_number(text);
    return number && std::in_range<int>(*number) ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

std::optional<std::int64_t> parse_long_number(std::string_view text) {
    std::int64_t number = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    if (error != std::errc() || stop != end || text.front() == '-') return std::nullopt;
    return number;
}

std::optional<double> parse_positive(std::string_view text, double limit) {
    double number = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, number).ptr != end || !(number > 0 && number <= limit)) return std::nullopt;
    return number;
}

std::string_view number_after(std::string_view text, std::string_view marker) {
    const std::size_t start = text.find(marker);
    if (start == std::string_view::npos) return {};
    text.remove_prefix(start + marker.size());
    return text.substr(0, text.find_first_not_of("0123456789."));
}

bool is_identifier(std::string_view name) {
    const auto allowed = [](char c) {
        return c == '_' || is_digit(c) || (ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z');
    };
    return !name.empty() && !is_digit(name.front()) && std::all_of(name.begin(), name.end(), allowed);
}

std::string printable(std::string_view text) {
    const auto byte_at = [&](std::size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0; };
    std::string safe;
    safe.reserve(text.size());
    for (std::size_t at = 0; at < text.size(); ++at) {
        // Terminals also obey U+0080 to U+009F.
        const bool is_high_control = byte_at(at) == 0xC2 && byte_at(at + 1) >= 0x80 && byte_at(at + 1) <= 0x9F;
        if (is_high_control) ++at;
        if (is_high_control || byte_at(at) < 0x20 || byte_at(at) == 0x7F) {
            safe += fmt::format("\\x{:02x}", byte_at(at));
        } else {
            safe += text[at];
        }
    }
    return safe;
}

std::string excerpt(std::string_view text, std::size_t limit) {
    return printable(shorten(join(words(text), " "), limit));
}

std::string quote(std::string_view text) {
    return fmt::format("\"{}\"", printable(shorten(text, 80)));
}

std::string shell_quote(std::string_view text) {
    std::string word = "'";
    for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return word + "'";
}

std::string shell_word(std::string_view text) {
    const bool is_plain =
        lowercase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-+=.,:/") == std::string::npos;
    return is_plain && !text.empty() ? std::string(text) : shell_quote(text);
}

std::optional<std::string> nearest(std::string_view word, const Strings& candidates) {
    const std::string typed = lowercase(word.substr(0, 64));  // The distance is quadratic, and anyone supplies `word`.
    std::optional<std::string> best;
    std::size_t best_distance = std::numeric_limits<std::size_t>::max();
    for (const std::string& candidate : candidates) {
        const std::size_t distance = edit_distance(typed, lowercase(candidate));
        if (distance < best_distance) {
            best = candidate;
            best_distance = distance;
        }
    }
    return best;
}

bool is_nearly(std::string_view word, std::string_view candidate) {
    return edit_distance(lowercase(word.substr(0, 64)), lowercase(candidate)) <= (candidate.size() + 1) / 3;
}

}  // namespace gpuenv
