#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ranges.hpp"

namespace gpuenv {

using Strings = std::vector<std::string>;
using TextMap = std::map<std::string, std::string, std::less<>>;

/// Empty if there is no such key.
std::string text_of(const TextMap& map, std::string_view key);

/// Keeps empty pieces, so that `join` gives the text back. Empty text has no pieces.
Strings split(std::string_view text, char separator);
/// The pieces between blanks, and between any of `separators`. None is empty.
Strings words(std::string_view text, std::string_view separators = "");
std::string_view trimmed(std::string_view text);
std::string join(const Strings& pieces, std::string_view separator);
std::string lowercase(std::string_view text);
bool equal_ignoring_case(std::string_view left, std::string_view right);

/// The whole of `text` as a decimal number without a sign.
std::optional<int> parse_number(std::string_view text);
std::optional<std::int64_t> parse_long_number(std::string_view text);

/// The whole of `text` as a number above 0 and at most `limit`.
std::optional<double> parse_positive(std::string_view text, double limit);

/// The digits and dots that follow the first `marker`.
std::string_view number_after(std::string_view text, std::string_view marker);

/// Whether a shell accepts `name` as a variable.
bool is_identifier(std::string_view name);

/// Escapes control characters, so that the text cannot forge a log line or drive a terminal.
std::string printable(std::string_view text);

/// Printable text on one line, cut to about `limit` bytes.
std::string excerpt(std::string_view text, std::size_t limit);

/// Someone else's word inside a message: printable, short and in double quotes.
std::string quote(std::string_view text);

/// One word for a POSIX shell.
std::string shell_quote(std::string_view text);
/// The same, for people to read: in quotes only if it needs them.
std::string shell_word(std::string_view text);

inline bool mentions(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

template <typename Range>
bool starts_with_any(std::string_view text, const Range& starts) {
    return has_any(starts, [&](std::string_view start) { return text.starts_with(start); });
}

/// The candidate that takes the fewest typing corrections to reach.
std::optional<std::string> nearest(std::string_view word, const Strings& candidates);

/// Whether `word` is so close to `candidate` that it must be a typing mistake for it.
bool is_nearly(std::string_view word, std::string_view candidate);

}  // namespace gpuenv
