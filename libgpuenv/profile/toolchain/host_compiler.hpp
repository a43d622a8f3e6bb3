#pragma once

#include <optional>

#include "base/files.hpp"
#include "base/version.hpp"
#include "env/env_builder.hpp"
#include "profile/toolchain/toolkit.hpp"

namespace gpuenv {

/// The C and C++ drivers of one compiler.
struct HostCompiler {
    Path c;
    Path cxx;
};

/// `path` is either driver, or a prefix or directory that holds g++.
std::optional<HostCompiler> find_host_compiler(const Path& path);

/// It runs nothing, and distributions then give only the major version. Empty if the files do not tell.
std::string compiler_version_in_files(const Path& program);
/// Of a gcc or a clang, which is asked.
std::optional<Version> compiler_version(const Path& program, const Environment& environment);
/// Nothing if `program` is another make of compiler, or does not run.
std::optional<Version> gcc_version(const Path& program, const Environment& environment);
/// Its version, if it is a gcc that is too new.
std::optional<Version> gcc_past_limit(const Path& program, const CompilerLimit& limit, const Environment& environment);

/// Makes CMake, torch's extensions and nvcc from 12.6 on use this compiler.
void use_host_compiler(const HostCompiler& compiler, EnvBuilder& builder);
/// The same for an older or unknown nvcc, and for PyCUDA. PATH must be final.
void give_compiler_to_nvcc(const HostCompiler& compiler, const std::optional<Toolkit>& toolkit, EnvBuilder& builder);

/// What the environment tells nvcc to use instead of the gcc on PATH.
Value compiler_named_for_nvcc(const Environment& environment);
/// The program that a name, a path or a directory stands for, as `-ccbin` takes them.
std::optional<Path> compiler_called(const std::string& name, const Environment& environment);
/// The compiler that nvcc would run.
std::optional<Path> nvcc_host_compiler(const Environment& environment);

/// The newest gcc on this machine that the toolkit accepts.
std::optional<HostCompiler> gcc_for(const Toolkit& toolkit, const Environment& environment);

}  // namespace gpuenv
