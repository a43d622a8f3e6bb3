#include "env/flags.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace gpuenv {
namespace {

/// Like `words`, but a space between double quotes does not end a word.
Strings quoted_words(const std::string& flags) {
    Strings found;
    for (const std::string& piece : words(flags)) {
        if (!found.empty() && std::count(found.back().begin(), found.back().end(), '"') % 2 == 1) {
            found.back() += " " + piece;
        } else {
            found.push_back(piece);
        }
    }
    return found;
}

}  // namespace

std::string flag_with_value(std::string_view name, const std::string& value) {
    return mentions(value, " ") ? fmt::format("{}=\"{}\"", name, value) : fmt::format("{}={}", name, value);
}

std::string with_flag(const std::string& flags, const std::string& flag) {
    return flags.empty() ? flag : flags + " " + flag;
}

std::optional<std::string> flag_value(const std::string& flags, std::string_view name) {
    const Strings all = quoted_words(flags);
    std::optional<std::string> value;
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (all[i] == name && i + 1 < all.size()) value = all[i + 1];
        if (all[i].starts_with(std::string(name) + "=")) value = all[i].substr(name.size() + 1);
    }
    if (value) std::erase(*value, '"');
    return value;
}

std::string without_flag(const std::string& flags, std::string_view name) {
    const Strings all = quoted_words(flags);
    Strings kept;
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (all[i] == name) {
            ++i;
        } else if (!all[i].starts_with(std::string(name) + "=")) {
            kept.push_back(all[i]);
        }
    }
    return kept.size() == all.size() ? flags : join(kept, " ");
}

}  // namespace gpuenv
