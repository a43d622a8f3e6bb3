#pragma once

#include <deque>
#include <string>

#include "base/text.hpp"

namespace gpuenv {

/// A JSON value that remembers its line, and keeps repeated keys, so that the config reader can point at them.
struct JsonNode {
    enum class Kind { null, boolean, number, string, list, object };

    Kind kind = Kind::null;
    int line = 0;
    std::string_view key;   ///< Its key in the enclosing object.
    std::string_view text;  ///< A string's content, or a number or boolean as written.
    const JsonNode* parent = nullptr;
    const JsonNode* first_child = nullptr;
    const JsonNode* next = nullptr;
    int index = 0;  ///< Among its parent's children.
};

/// Every launch reads the config, so its nodes and strings are not allocated one by one.
class JsonTree {
public:
    /// Comments are allowed. Throws with `file` and the line if the text is not JSON.
    JsonTree(const std::string& text, const std::string& file);
    JsonTree(const JsonTree&) = delete;
    JsonTree& operator=(const JsonTree&) = delete;

    [[nodiscard]] const JsonNode& root() const { return nodes_.front(); }

private:
    std::deque<JsonNode> nodes_;
    std::string strings_;
};

/// The value as JSON, without comments and spaces. Numbers stay as they were written. `left_out` has keys of the value
/// itself.
std::string compact_json(const JsonNode& node, const Strings& left_out = {});

}  // namespace gpuenv
