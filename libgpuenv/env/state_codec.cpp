#include "env/state_codec.hpp"

namespace gpuenv::state_codec {

std::string_view take_until(std::string_view& text, std::string_view separator) {
    const std::string_view taken = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
    return taken;
}

void put(std::string& text, std::string_view key, std::optional<std::string_view> value) {
    text.append(percent_encode(key)).append(value ? "=" : "+").append(percent_encode(value.value_or(""))) += '@';
}

std::optional<Item> take_item(std::string_view& text) {
    std::string_view rest = take_until(text, "@");
    const bool opens = rest.ends_with('+');
    if (!opens && !mentions(rest, "=")) return std::nullopt;
    Value key = percent_decode(take_until(rest, opens ? "+" : "="));
    Value value = percent_decode(rest);
    if (!key || !value) return std::nullopt;
    return Item{std::move(*key), opens ? Value() : std::move(value)};
}

}  // namespace gpuenv::state_codec
