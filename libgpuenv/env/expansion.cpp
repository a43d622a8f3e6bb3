#include "env/expansion.hpp"

namespace gpuenv {
namespace {

/// Calls `substitute(name, fallback)` for each reference. Gives nothing if one is malformed.
template <typename Substitute>
Value substitute_references(std::string_view text, Substitute substitute) {
    std::string result;
    for (std::size_t open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
        result += text.substr(0, open);
        if (open > 0 && text[open - 1] == '$') {
            result += '{';
            text.remove_prefix(open + 2);
            continue;
        }
        const std::size_t close = text.find('}', open);
        if (close == std::string_view::npos) return std::nullopt;
        const std::string_view inside = text.substr(open + 2, close - open - 2);
        const std::size_t dash = inside.find(":-");
        const std::string_view name = inside.substr(0, dash);
        if (!is_identifier(name) || mentions(inside, "${")) return std::nullopt;
        result += substitute(name, dash == std::string_view::npos ? Value() : Value(inside.substr(dash + 2)));
        text.remove_prefix(close + 1);
    }
    return result.append(text);
}

}  // namespace

UnsetVariable::UnsetVariable(std::string_view origin, std::string_view name)
    : Error(Exit::problem,
            fmt::format("{} uses ${{{}}}, which this job does not set; export it and try again", origin, name)) {}

std::string expand(std::string_view text, const Environment& environment, std::string_view origin,
                   const Environment& known) {
    std::size_t size = 0;
    const Value expanded = substitute_references(text, [&](std::string_view name, const Value& fallback) {
        Value value = lookup(environment.contains(name) ? environment : known, name);
        if (fallback && (!value || value->empty())) value = fallback;
        if (!value) throw UnsetVariable(origin, name);
        size += value->size();
        if (size > expansion_size_limit) {
            fail("{} is too long: with ${{{}}}, a value expands to more than the limit of {} KiB; shorten it", origin,
                 name, expansion_size_limit >> 10U);
        }
        return *value;
    });
    if (!expanded) refuse("{} has a malformed ${{...}}", origin);
    return *expanded;
}

Strings required_variables(std::string_view text) {
    Strings names;
    substitute_references(text, [&](std::string_view name, const Value& fallback) {
        if (!fallback) names.emplace_back(name);
        return "";
    });
    return names;
}

std::string without_expansion(std::string literal) {
    for (std::size_t at = 0; (at = literal.find("${", at)) != std::string::npos; at += 3) literal.insert(at, "$");
    return literal;
}

bool is_expandable(std::string_view text) {
    return substitute_references(text, [](std::string_view, const Value&) { return ""; }).has_value();
}

}  // namespace gpuenv
