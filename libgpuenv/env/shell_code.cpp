#include "env/shell_code.hpp"
#include "env/variables.h"

#include <fmt/format.h>

#include <cctype>

namespace gpuenv {
namespace {

constexpr std::string_view function_prefix = "BASH_FUNC_";
constexpr std::string_view function_suffix = "%%";

/// `eval` joins lines and splits words, so each character is escaped by itself. Only tcsh can spell a newline.
std::string csh_word(std::string_view text) {
    std::string word = "''";
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        if (c == '\n' || c == '\t') {
            word += c == '\n' ? "$'\\n'" : "$'\\t'";
            continue;
        }
        if (byte < 0x80 && std::isalnum(byte) == 0 && !mentions("/._-:", {&c, 1})) word += '\\';
        word += c;
    }
    return word;
}

std::string fish_word(std::string_view text) {
    std::string word = "'";
    for (const char c : text) word += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
    return word + "'";
}

std::string assignment_code(const std::string& name, const Value& value, ShellSyntax syntax) {
    switch (syntax) {
        case ShellSyntax::csh:
            return value ? fmt::format("setenv {} {};\n", name, csh_word(*value)) : fmt::format("unsetenv {};\n", name);
        case ShellSyntax::fish:
            return value ? fmt::format("set -gx {} {};\n", name, fish_word(*value))
                         : fmt::format("set -eg {};\n", name);
        case ShellSyntax::sh:
            break;
    }
    return value ? fmt::format("export {}={}\n", name, shell_quote(*value)) : fmt::format("unset {}\n", name);
}

std::string function_code(const Patch& patch, const Environment& environment) {
    std::string definitions;
    std::string defined;
    Strings commands;
    for (const auto& [name, value] : patch) {
        const Value function = exported_function(name);
        if (!function) continue;
        // The environment does not show a function that is not exported, such as the one from `conda init`.
        const bool may_hide_one = is_identifier(*function) && !(value && environment.contains(name));
        if (!value) commands.push_back("unset -f " + shell_word(*function));
        if (may_hide_one) {
            commands.push_back(value
                                   ? fmt::format("_gpuenv_was_{0}=$(declare -f {0} || :)", *function)
                                   : fmt::format(R"(eval "${{_gpuenv_was_{0}-}}"; unset _gpuenv_was_{0})", *function));
        }
        if (!value) continue;
        definitions += " " + shell_quote(name + "=" + *value);
        defined += " " + shell_word(*function);
    }
    if (!defined.empty()) {
        // A new bash imports the definitions, which checks that each is one, and prints them back.
        commands.push_back(fmt::format(R"sh(eval "$(/usr/bin/env -i{} "$BASH" --norc -c 'declare -f')"; export -f{})sh",
                                       definitions, defined));
    }
    if (patch.contains(unexported_functions_variable)) {
        for (const std::string& function : functions_defined_by(text_of(environment, unexported_functions_variable))) {
            commands.push_back("unset -f -- " + shell_word(function));
        }
        commands.push_back(fmt::format("eval \"${{{}-}}\"", unexported_functions_variable));
    }
    return commands.empty() ? "" : fmt::format("if [ -n \"${{BASH_VERSION-}}\" ]; then {}; fi\n", join(commands, "; "));
}

}  // namespace

std::string shell_code(const Patch& patch, const Environment& environment, ShellSyntax syntax) {
    std::string code;
    for (const auto& [name, value] : patch) {
        if (is_identifier(name)) code += assignment_code(name, value, syntax);
    }
    return syntax == ShellSyntax::sh ? code + function_code(patch, environment) : code;
}

Strings functions_defined_by(std::string_view code) {
    Strings functions;
    for (const std::string& line : split(code, '\n')) {  // As `declare -f` prints them.
        if (line.ends_with(" () ") && !line.starts_with(' ')) functions.push_back(words(line).front());
    }
    return functions;
}

std::string function_variable(std::string_view function) {
    return fmt::format("{}{}{}", function_prefix, function, function_suffix);
}

Value exported_function(std::string_view variable) {
    if (!variable.starts_with(function_prefix) || !variable.ends_with(function_suffix)) return std::nullopt;
    variable.remove_prefix(function_prefix.size());
    variable.remove_suffix(function_suffix.size());
    return variable.empty() || variable.starts_with('-') ? Value() : Value(variable);
}

}  // namespace gpuenv
