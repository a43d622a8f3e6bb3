#pragma once

#include <string>

#include "env/environment.hpp"

namespace gpuenv {

/// `sh` serves bash, ksh and zsh too, and `csh` serves tcsh.
enum class ShellSyntax { sh, csh, fish };
inline const std::map<std::string, ShellSyntax> shell_syntaxes{{"sh", ShellSyntax::sh},    {"bash", ShellSyntax::sh},
                                                               {"zsh", ShellSyntax::sh},   {"csh", ShellSyntax::csh},
                                                               {"tcsh", ShellSyntax::csh}, {"fish", ShellSyntax::fish}};

/// Code that applies the patch in a shell that has this environment. Every name and value stays text. Only bash gets
/// the functions, and one that it had before comes back when the patch's is removed.
std::string shell_code(const Patch& patch, const Environment& environment, ShellSyntax syntax = ShellSyntax::sh);

/// bash exports the function `module` as the variable BASH_FUNC_module%%.
std::string function_variable(std::string_view function);
/// The function that a variable holds, if it holds one.
Value exported_function(std::string_view variable);

/// The functions that such code defines.
Strings functions_defined_by(std::string_view code);

}  // namespace gpuenv
