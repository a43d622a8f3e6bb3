#pragma once

#include <fmt/format.h>

#include "base/time.hpp"
#include "env/percent_code.hpp"

// The one format of the state that a job carries in its variables:
//
//     2+@profile=cu124@modules+@=cuda/12.4@end@changes+@CC+@after=/bin/gcc@end@end@end@
//
// "KEY=VALUE" is a text or a number. "KEY+" opens a struct, a map or a list, and "end" closes it. The outermost key is
// the format's number. Keys and values are percent-encoded, which JSON would need too, at three bytes for each quote.
// JSON also holds only UTF-8, and is slow for code that runs in every launch.
//
// A missing field keeps its default. An unknown one makes the whole text unreadable, because a job must not get only
// the part of its state that this release knows.

/// Lets a struct be carried. The names are its keys. It does not compile unless it lists every field, in their order.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUENV_STATE_FIELDS(Type, ...)                                \
    template <typename T, typename Visit>                             \
        requires std::same_as<const T, const Type>                    \
    void for_each_field(T& whole, Visit visit) {                      \
        auto& [__VA_ARGS__] = whole;                                  \
        state_codec::visit_by_name(#__VA_ARGS__, visit, __VA_ARGS__); \
    }
// NOLINTEND(bugprone-macro-parentheses)

namespace gpuenv {
namespace state_codec {

inline constexpr std::string_view format_number = "2";
inline constexpr std::string_view closing = "end@";

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;
template <typename T>
concept Map = std::same_as<typename T::key_type, std::string>;
template <typename T>
concept Scalar = std::same_as<T, std::string> || std::same_as<T, Seconds> || std::is_scalar_v<T>;

/// Takes `text` up to `separator` off it. All of it, if there is no separator.
std::string_view take_until(std::string_view& text, std::string_view separator);
/// Appends "KEY=VALUE@", or "KEY+@" without a value.
void put(std::string& text, std::string_view key, std::optional<std::string_view> value = std::nullopt);

/// One "KEY=VALUE" or "KEY+".
struct Item {
    std::string key;
    Value value;
};
/// Nothing if it is damaged.
std::optional<Item> take_item(std::string_view& text);

template <typename Visit, typename... Fields>
void visit_by_name(std::string_view names, Visit& visit, Fields&... fields) {
    (visit(take_until(names, ", "), fields), ...);
}

template <typename T>
void write(std::string& text, std::string_view key, const T& value) {
    if constexpr (Optional<T>) {
        if (value) write(text, key, *value);
    } else if constexpr (std::same_as<T, std::string>) {
        put(text, key, value);
    } else if constexpr (std::same_as<T, Seconds>) {
        put(text, key, fmt::to_string(value.count()));
    } else if constexpr (Scalar<T>) {
        put(text, key, std::to_string(static_cast<int>(value)));
    } else {
        put(text, key);
        if constexpr (List<T>) {
            for (const auto& entry : value) write(text, "", entry);
        } else if constexpr (Map<T>) {
            for (const auto& [name, entry] : value) write(text, name, entry);
        } else {
            for_each_field(value, [&]<typename Field>(std::string_view name, const Field& field) {
                if constexpr (requires { field.empty(); }) {
                    if (field.empty()) return;
                }
                write(text, name, field);
            });
        }
        text += closing;
    }
}

/// Reads `item`, and whatever it opens in `text`, into `value`. False if that is damaged.
template <typename T>
bool read(std::string_view& text, Item& item, T& value) {
    if constexpr (Optional<T>) {
        return read(text, item, value.emplace());
    } else if constexpr (std::same_as<T, std::string>) {
        if (item.value) value = std::move(*item.value);
        return item.value.has_value();
    } else if constexpr (std::same_as<T, Seconds>) {
        value = Seconds(parse_positive(item.value.value_or(""), 1e9).value_or(0));
        return value.count() > 0;
    } else if constexpr (Scalar<T>) {
        const auto number = parse_number(item.value.value_or(""));
        value = static_cast<T>(number.value_or(0));
        return number.has_value();
    } else {
        while (!item.value && !text.starts_with(closing)) {
            auto inner = take_item(text);
            if (!inner) return false;
            bool is_read = false;
            if constexpr (List<T>) {
                is_read = read(text, *inner, value.emplace_back());
            } else if constexpr (Map<T>) {  // Its keys are the names of variables.
                is_read = !inner->key.empty() && !mentions(inner->key, "=") && read(text, *inner, value[inner->key]);
            } else {
                for_each_field(value, [&](std::string_view name, auto& field) {
                    if (name == inner->key) is_read = read(text, *inner, field);
                });
            }
            if (!is_read) return false;
        }
        take_until(text, closing);
        return !item.value;
    }
}

}  // namespace state_codec

/// The most that one variable is given. The kernel takes 128 KiB.
inline constexpr std::size_t state_size_limit = 100'000;

template <typename T>
std::string encode_state(const T& value) {
    std::string text;
    state_codec::write(text, state_codec::format_number, value);
    return text;
}

/// Nothing if it is empty, damaged, or from a release that has another format.
template <typename T>
std::optional<T> decode_state(std::string_view text) {
    auto item = state_codec::take_item(text);
    T value{};
    const bool is_whole =
        item && item->key == state_codec::format_number && state_codec::read(text, *item, value) && text.empty();
    return is_whole ? std::optional(std::move(value)) : std::nullopt;
}

}  // namespace gpuenv
