#include "doctor/script/shell/state.hpp"

namespace gpuenv::script {
namespace {

/// Past this, a value counts as not known. No variable of a program can be longer.
constexpr std::size_t value_size_limit = std::size_t{128} << 10U;

std::string bounded(std::string text) {
    return text.size() > value_size_limit ? std::string(2, unknown_mark) : std::move(text);
}

/// What both lists start and end with stays known, since the first entry that has a program decides.
std::string merged_list(const std::string& one, const std::string& other, const std::string& unknown) {
    const Strings left = split(one, ':');
    const Strings right = split(other, ':');
    const auto [left_rest, right_rest] = std::mismatch(left.begin(), left.end(), right.begin(), right.end());
    const auto tail = std::mismatch(left.rbegin(), std::make_reverse_iterator(left_rest), right.rbegin(),
                                    std::make_reverse_iterator(right_rest));
    Strings entries(left.begin(), left_rest);
    entries.push_back(unknown);
    entries.insert(entries.end(), tail.first.base(), left.end());
    return join(entries, ":");
}

/// The words that both start with stay known, since scripts add options to a command on some ways only.
Strings merged_words(const Strings& one, const Strings& other, const std::string& unknown) {
    Strings common(one.begin(), std::ranges::mismatch(one, other).in1);
    common.push_back(unknown);
    return common;
}

void merge_variables(State& one, const State& other, const std::string& unknown) {
    for (const auto& entry : other.variables) one.variables.try_emplace(entry.first);
    for (auto& [name, mine] : one.variables) {
        const auto found = other.variables.find(name);
        const Variable theirs = found == other.variables.end() ? Variable() : found->second;
        mine.is_exported = mine.is_exported || theirs.is_exported;
        if (mine.values == theirs.values) continue;
        if (mine.values.size() != 1 || theirs.values.size() != 1) {
            mine.values = merged_words(mine.values, theirs.values, unknown);
        } else if (is_search_path(name)) {
            mine.values = {merged_list(mine.values[0], theirs.values[0], unknown)};
        } else {
            mine.values = {join(merged_words(split(mine.values[0], ' '), split(theirs.values[0], ' '), unknown), " ")};
        }
    }
}

/// A variable that is local on only one of the ways has no known value after its function.
void merge_hidden(std::map<std::string, Variable>& one, const std::map<std::string, Variable>& other,
                  const std::string& unknown) {
    for (auto& [name, variable] : one) {
        if (!other.contains(name) || other.at(name) != variable) variable.values = {unknown};
    }
    for (const auto& [name, variable] : other) one.try_emplace(name, Variable{{unknown}, variable.is_exported});
}

void merge_history(History& one, const History& other) {
    for (const auto place : {&History::last_writer, &History::last_installer, &History::last_builder}) {
        if ((one.*place).empty()) one.*place = other.*place;
    }

    one.has_only_copied = one.has_only_copied && other.has_only_copied;
    if (one.background != other.background) one.background = 0;
    one.has_removed = one.has_removed || other.has_removed;
    one.has_changed_modes = one.has_changed_modes || other.has_changed_modes;
    one.may_have_new_framework = one.may_have_new_framework || other.may_have_new_framework;
    for (const auto set : {&History::certain, &History::certain_builds, &History::certain_runs})
        std::erase_if(one.*set, [&](std::size_t number) { return !(other.*set).contains(number); });
}

}  // namespace

Value State::value(std::string_view variable) const {
    const auto found = variables.find(variable);
    return found == variables.end() || found->second.values.empty() ? Value() : found->second.values.front();
}

void State::set(const std::string& variable, const std::string& value) {
    Variable& own = variables[variable];
    own.values.resize(std::max<std::size_t>(own.values.size(), 1));
    own.values.front() = bounded(value);
    own.is_exported = own.is_exported || contains(options, 'a');
    own.made_from.clear();
}

void State::set_exported(const std::string& variable, const Value& value) {
    variables.erase(variable);
    if (value) variables[variable] = {.values = {bounded(*value)}, .is_exported = true};
}

Environment State::exported() const {
    Environment environment;
    for (const auto& [variable, content] : variables) {
        if (content.is_exported && content.values.size() == 1) environment[variable] = content.values.front();
    }
    return environment;
}

Path State::absolute(const std::string& path) const {
    Path whole;
    for (const Path& part : tidy(path.starts_with('/') ? path : directory + "/" + path)) {
        // A directory that the job has yet to make is no link.
        if (part == ".." && is_known(whole.native()) && !is_present(whole)) {
            whole = whole.parent_path();
        } else if (part != ".") {
            whole /= part;
        }
    }
    return whole;
}

void State::print(std::string_view text) {
    if (output) output = bounded(std::move(output->append(text)));
}

State merged(State one, const State& other, const std::string& unknown) {
    merge_variables(one, other, unknown);
    merge_history(one.history, other.history);
    one.hidden_variables.resize(std::min(one.hidden_variables.size(), other.hidden_variables.size()));
    for (std::size_t at = 0; at < one.hidden_variables.size(); ++at)
        merge_hidden(one.hidden_variables[at], other.hidden_variables[at], unknown);
    for (const auto& [name, function] : other.functions) {
        const auto [mine, is_new] = one.functions.emplace(name, function);
        // Two bodies for one name: calling it does what neither tells.
        if (!is_new && mine->second.body != function.body)
            mine->second.body = parse_script("eval " + shell_quote(unknown)).commands;
    }
    if (one.arguments != other.arguments) one.arguments.reset();
    if (one.directory != other.directory) one.directory = unknown;
    if (one.directory_stack != other.directory_stack) one.directory_stack.clear();
    if (one.input != other.input) one.input.reset();
    if (one.output != other.output) one.output = unknown;
    if (one.status != other.status) one.status = Status::unknown;
    one.is_in_doubt = one.is_in_doubt || other.is_in_doubt;
    one.has_failed_cd = one.has_failed_cd && other.has_failed_cd;
    one.lacks_software = one.lacks_software && other.lacks_software;
    return one;
}

Environment known_part(Environment environment) {
    for (auto& [name, value] : environment) {
        if (is_known(value) || !is_search_path(name)) continue;
        Strings entries = split(value, ':');
        std::erase_if(entries, [](const std::string& entry) { return !is_known(entry); });
        value = join(entries, ":");
    }
    std::erase_if(environment, [](const auto& variable) { return !is_known(variable.second); });
    return environment;
}

}  // namespace gpuenv::script
