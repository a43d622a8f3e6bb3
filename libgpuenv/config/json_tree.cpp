#include "config/json_tree.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace gpuenv {
namespace {

constexpr std::size_t json_depth_limit = 32;

struct Lines {
    int of_last_taken = 1;
    int of_next = 1;
};

/// Counts lines as the parser takes characters.
struct LineCounter {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    const char* at;
    Lines* lines;

    reference operator*() const { return *at; }
    bool operator==(const LineCounter& other) const { return at == other.at; }
    LineCounter& operator++() {
        lines->of_last_taken = lines->of_next;
        lines->of_next += *at++ == '\n' ? 1 : 0;
        return *this;
    }
};

/// The library's own tree has no positions, so this builds one from the parser's events.
class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
public:
    TreeBuilder(const std::string& text, const std::string& file, std::deque<JsonNode>& nodes, std::string& strings)
        : text_(text), file_(file), nodes_(nodes), strings_(strings) {}

    void build() {
        strings_.reserve(text_.size());  // No value is longer than its spelling, so this never moves.
        nlohmann::json::sax_parse(LineCounter{text_.data(), &lines_}, LineCounter{text_.data() + text_.size(), nullptr},
                                  this, nlohmann::json::input_format_t::json, /*strict=*/true,
                                  /*ignore_comments=*/true);
    }

    bool null() override { return add(Kind::null, ""); }
    bool boolean(bool value) override { return add(Kind::boolean, value ? "true" : "false"); }
    bool number_integer(number_integer_t value) override { return add(Kind::number, std::to_string(value)); }
    bool number_unsigned(number_unsigned_t value) override { return add(Kind::number, std::to_string(value)); }
    bool number_float(number_float_t /*value*/, const string_t& text) override { return add(Kind::number, text); }
    bool string(string_t& value) override { return add(Kind::string, value); }
    bool binary(binary_t& /*value*/) override { return false; }
    bool start_object(std::size_t /*size*/) override { return open(Kind::object); }
    bool end_object() override { return close(); }
    bool start_array(std::size_t /*size*/) override { return open(Kind::list); }
    bool end_array() override { return close(); }

    bool key(string_t& name) override {
        key_ = keep(name);
        key_line_ = line();
        return true;
    }

    bool parse_error(std::size_t /*position*/, const std::string& token,
                     const nlohmann::json::exception& error) override {
        const std::string_view message = error.what();
        const std::size_t dash = message.find(" - ");  // What comes before it repeats the position.
        const std::string_view cause = dash == std::string_view::npos ? message : message.substr(dash + 3);
        refuse("{}:{}: not valid JSON: {}", file_, line(), likely_mistake(cause, token).value_or(excerpt(cause, 160)));
    }

private:
    using Kind = JsonNode::Kind;

    [[nodiscard]] std::optional<std::string> likely_mistake(std::string_view cause, const std::string& token) const {
        if (text_.find('\0') != std::string::npos) return "the file is not UTF-8 text; save it as UTF-8";
        if (mentions(cause, "UTF-8")) return "this line is not UTF-8; save the file as UTF-8";
        if (words(text_).empty()) return "the file is empty; the smallest config is {}";
        if (cause.starts_with("unexpected '}'; expected string") || cause.starts_with("unexpected ']'; expected '['")) {
            return "a comma comes before this closing bracket; remove it";
        }
        if (cause.starts_with("unexpected string literal; expected")) return "a comma or colon is missing before here";
        if (!cause.starts_with("invalid literal")) return std::nullopt;
        if (token.ends_with('#')) return "comments start with //, not #";
        if (token.ends_with('\'') || token.ends_with('\xE2')) return "strings need plain double quotes (\")";
        if (token.ends_with('\xC2')) return "this line has a no-break space; use a plain space";
        return std::nullopt;
    }

    /// The line of the last character that the parser has taken.
    [[nodiscard]] int line() const { return lines_.of_last_taken; }

    std::string_view keep(std::string_view text) {
        const std::size_t start = strings_.size();
        return std::string_view(strings_.append(text)).substr(start);
    }

    bool add(Kind kind, std::string_view text) {
        JsonNode* parent = open_.empty() ? nullptr : open_.back();
        const bool keyed = parent != nullptr && parent->kind == Kind::object;
        JsonNode& node =
            nodes_.emplace_back(JsonNode{kind, keyed ? key_line_ : line(), keyed ? key_ : "", keep(text), parent});
        if (parent != nullptr) (previous_ == nullptr ? parent->first_child : previous_->next) = &node;
        node.index = previous_ == nullptr ? 0 : previous_->index + 1;
        previous_ = &node;
        return true;
    }

    bool open(Kind kind) {
        if (open_.size() >= json_depth_limit)
            refuse("{}:{}: the JSON is nested more than {} levels deep", file_, line(), json_depth_limit);
        add(kind, "");
        open_.push_back(std::exchange(previous_, nullptr));
        return true;
    }

    bool close() {
        previous_ = open_.back();
        open_.pop_back();
        return true;
    }

    const std::string& text_;
    const std::string& file_;
    std::deque<JsonNode>& nodes_;
    std::string& strings_;
    std::vector<JsonNode*> open_;
    JsonNode* previous_ = nullptr;
    std::string_view key_;
    int key_line_ = 0;
    Lines lines_;
};

}  // namespace

JsonTree::JsonTree(const std::string& text, const std::string& file) {
    TreeBuilder(text, file, nodes_, strings_).build();
}

std::string compact_json(const JsonNode& node, const Strings& left_out) {
    if (node.kind == JsonNode::Kind::null) return "null";
    if (node.kind == JsonNode::Kind::string) return nlohmann::json(node.text).dump();
    const bool is_object = node.kind == JsonNode::Kind::object;
    if (!is_object && node.kind != JsonNode::Kind::list) return std::string(node.text);
    Strings parts;
    for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
        if (contains(left_out, child->key)) continue;
        const std::string key = is_object ? nlohmann::json(child->key).dump() + ":" : "";
        parts.push_back(key + compact_json(*child));
    }
    return is_object ? "{" + join(parts, ",") + "}" : "[" + join(parts, ",") + "]";
}

}  // namespace gpuenv
