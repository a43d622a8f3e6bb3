#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "config/json_tree.hpp"

namespace gpuenv {

/// One file that is being read.
struct ConfigSource {
    std::string file;  ///< For messages.
    Strings& problems;
    Path project_directory{};  ///< Where a project's relative paths start. The site's config has none.
    /// The index of the first problem that is about a value itself, and of the first that is anywhere in it.
    mutable std::map<const JsonNode*, std::size_t> first_at{}, first_within{};
};

/// A value in a config file, read as the type that its key calls for. A value of another type is noted as a problem
/// and reads as empty, so that one pass finds every problem.
class ConfigValue {
public:
    ConfigValue(const JsonNode& node, const ConfigSource& source) : node_(&node), source_(&source) {}

    [[nodiscard]] const Path& project_directory() const { return source_->project_directory; }
    [[nodiscard]] std::string_view key() const { return node_->key; }
    /// "profiles.cu124.cuda", or in a project's file "/work/env.json: cuda"
    [[nodiscard]] std::string origin() const;
    /// "/etc/gpuenv/gpuenv.json:7: profiles.cu124.cuda"
    [[nodiscard]] std::string place() const;
    void report_problem(std::string_view problem) const;
    /// The first problem so far that is in this value, or is about a value that holds it. Empty if there is none.
    [[nodiscard]] std::string problem() const;

    [[nodiscard]] bool is_null() const { return node_->kind == JsonNode::Kind::null; }
    [[nodiscard]] bool is_string() const { return node_->kind == JsonNode::Kind::string; }
    [[nodiscard]] bool is_object() const { return node_->kind == JsonNode::Kind::object; }
    /// A string, or a number as it was written.
    [[nodiscard]] std::string text() const;
    [[nodiscard]] bool flag() const;
    [[nodiscard]] double positive_number(std::string_view what, double limit) const;
    [[nodiscard]] Seconds seconds() const;
    [[nodiscard]] Seconds seconds_or_zero() const;
    [[nodiscard]] std::string one_of(const Strings& choices) const;

    /// A list's elements. Any other value stands for a list of one.
    [[nodiscard]] std::vector<ConfigValue> elements() const;
    [[nodiscard]] Strings texts() const;
    /// An object's members, whatever their keys. A repeated one is among them, and has that problem.
    [[nodiscard]] std::vector<ConfigValue> members() const;
    /// This value and all those inside it, at any depth.
    [[nodiscard]] std::vector<ConfigValue> everything() const;

private:
    friend class ConfigObject;

    [[nodiscard]] ConfigValue at(const JsonNode& node) const { return {node, *source_}; }
    /// Null if it is empty, or no object.
    [[nodiscard]] const JsonNode* first_member() const;
    void expected(std::string_view what) const;
    void repeats(const JsonNode& first) const;

    const JsonNode* node_;
    const ConfigSource* source_;
};

/// A member whose key is unknown or repeated.
struct StrayMember {
    ConfigValue value;
    std::string meant;  ///< The key that it repeats or misspells. Empty if it is like none.
};

/// An object with a fixed set of keys. Asking for a key is what makes it valid.
class ConfigObject {
public:
    explicit ConfigObject(const ConfigValue& value) : object_(value), first_(value.first_member()) {
        valid_keys_.reserve(16);  // Only to save allocations in a large config.
    }

    std::optional<ConfigValue> operator[](std::string_view key);
    /// Call this last.
    std::vector<StrayMember> reject_other_keys();

private:
    [[nodiscard]] const JsonNode* first_with(std::string_view key) const;

    ConfigValue object_;
    const JsonNode* first_;
    std::vector<std::string_view> valid_keys_;
};

template <typename Read>
Strings read_each(const ConfigValue& list, Read read) {
    Strings found;
    for (const ConfigValue& element : list.elements()) found.push_back(read(element));
    return found;
}

}  // namespace gpuenv
