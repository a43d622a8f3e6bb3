#include "config/config_value.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/config.hpp"

namespace gpuenv {

using Kind = JsonNode::Kind;

namespace {

std::string keys_to(const JsonNode& node) {
    if (node.parent == nullptr) return "";
    std::string keys = keys_to(*node.parent);
    if (node.parent->kind != Kind::object) return fmt::format("{}[{}]", keys, node.index);
    if (!keys.empty()) keys += '.';
    keys += node.key;
    return keys;
}

}  // namespace

std::string ConfigValue::origin() const {
    return project_directory().empty() ? keys_to(*node_) : source_->file + ": " + keys_to(*node_);
}

std::string ConfigValue::place() const {
    const std::string keys = node_->parent == nullptr ? "" : ": " + printable(keys_to(*node_));
    return fmt::format("{}:{}{}", source_->file, node_->line, keys);
}

void ConfigValue::report_problem(std::string_view problem) const {
    const std::size_t index = source_->problems.size();
    source_->problems.push_back(fmt::format("{}: {}", place(), problem));
    source_->first_at.emplace(node_, index);
    for (const JsonNode* node = node_; node != nullptr; node = node->parent) source_->first_within.emplace(node, index);
}

std::string ConfigValue::problem() const {
    for (const JsonNode* node = node_; node != nullptr; node = node->parent) {
        if (source_->first_at.contains(node)) return source_->problems.at(source_->first_at.at(node));
    }
    return source_->first_within.contains(node_) ? source_->problems.at(source_->first_within.at(node_)) : "";
}

void ConfigValue::expected(std::string_view what) const {
    static const std::map<Kind, const char*> names{
        {Kind::null, "null"}, {Kind::list, "a list"}, {Kind::object, "an object"}};
    std::string found = is_string() ? quote(node_->text) : std::string(node_->text);
    if (names.contains(node_->kind)) found = names.at(node_->kind);
    report_problem(fmt::format("expected {}, found {}", what, found));
}

std::string ConfigValue::text() const {
    if (!is_string() && node_->kind != Kind::number) {
        expected("a string");
        return "";
    }
    if (node_->text.find('\0') != std::string::npos) report_problem("a string cannot contain a NUL character");
    return std::string(node_->text);
}

bool ConfigValue::flag() const {
    if (node_->kind != Kind::boolean) expected("true or false, without quotes");
    return node_->text == "true";
}

double ConfigValue::positive_number(std::string_view what, double limit) const {
    const auto number = parse_positive(node_->text, limit);
    if (!number) expected(fmt::format("{}, above 0 and at most {}", what, limit));
    return number.value_or(0);
}

Seconds ConfigValue::seconds() const {
    return Seconds(positive_number("a number of seconds", longest_setting.count()));
}

Seconds ConfigValue::seconds_or_zero() const {
    return node_->text == "0" || node_->text == "0.0"
               ? Seconds(0)
               : Seconds(positive_number("0, or a number of seconds", longest_setting.count()));
}

std::string ConfigValue::one_of(const Strings& choices) const {
    std::string choice = lowercase(node_->text);
    if (!contains(choices, choice)) expected("one of " + join(choices, ", "));
    return choice;
}

std::vector<ConfigValue> ConfigValue::elements() const {
    if (node_->kind != Kind::list) return {*this};
    std::vector<ConfigValue> found;
    for (const JsonNode* child = node_->first_child; child != nullptr; child = child->next) found.push_back(at(*child));
    return found;
}

Strings ConfigValue::texts() const {
    Strings found;
    for (const ConfigValue& element : elements()) found.push_back(element.text());
    return found;
}

const JsonNode* ConfigValue::first_member() const {
    if (node_->kind == Kind::object) return node_->first_child;
    expected("an object");
    return nullptr;
}

void ConfigValue::repeats(const JsonNode& first) const {
    report_problem(fmt::format("duplicate key {}, first used on line {}; keep only one", quote(key()), first.line));
}

std::vector<ConfigValue> ConfigValue::members() const {
    std::vector<ConfigValue> found;
    std::map<std::string_view, const JsonNode*> by_key;
    for (const JsonNode* child = first_member(); child != nullptr; child = child->next) {
        const auto [first, is_new] = by_key.emplace(child->key, child);
        if (!is_new) at(*child).repeats(*first->second);
        found.push_back(at(*child));
    }
    return found;
}

std::vector<ConfigValue> ConfigValue::everything() const {
    std::vector<ConfigValue> found{*this};
    for (std::size_t next = 0; next < found.size(); ++next) {
        for (const JsonNode* child = found[next].node_->first_child; child != nullptr; child = child->next)
            found.push_back(at(*child));
    }
    return found;
}

const JsonNode* ConfigObject::first_with(std::string_view key) const {
    const JsonNode* member = first_;
    while (member != nullptr && member->key != key) member = member->next;
    return member;
}

std::optional<ConfigValue> ConfigObject::operator[](std::string_view key) {
    valid_keys_.push_back(key);
    const JsonNode* found = first_with(key);
    return found == nullptr ? std::optional<ConfigValue>() : object_.at(*found);
}

std::vector<StrayMember> ConfigObject::reject_other_keys() {
    std::vector<StrayMember> strays;
    for (const JsonNode* member = first_; member != nullptr; member = member->next) {
        const ConfigValue value = object_.at(*member);
        if (!contains(valid_keys_, member->key)) {
            const std::string suggestion = *nearest(member->key, {valid_keys_.begin(), valid_keys_.end()});
            value.report_problem(fmt::format("unknown key {}; did you mean \"{}\"?", quote(member->key), suggestion));
            strays.push_back({value, is_nearly(member->key, suggestion) ? suggestion : ""});
        } else if (const JsonNode* first = first_with(member->key); first != member) {
            value.repeats(*first);
            strays.push_back({value, std::string(member->key)});
        }
    }
    return strays;
}

}  // namespace gpuenv
