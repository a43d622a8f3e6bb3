#pragma once

#include <string>

#include "rules/environment.hpp"

namespace gpuenv {

/// `sh` serves bash, ksh and zsh too, and `csh` serves tcsh.
enum class ShellSyntax { sh, csh, fish };

/// The patch as code for a shell to evaluate. Every name and value stays text. Only bash gets the functions.
std::string shell_code(const Patch& patch, ShellSyntax syntax = ShellSyntax::sh);

/// bash exports the function `module` as the variable BASH_FUNC_module%%.
std::string function_variable(std::string_view function);
/// The function that a variable holds, if it holds one.
Value exported_function(std::string_view variable);

/// bash code that defines the functions that are not exported, because /bin/sh would complain of their names.
inline constexpr const char* unexported_functions_variable = "GPUENV_FUNCTIONS";

}  // namespace gpuenv
