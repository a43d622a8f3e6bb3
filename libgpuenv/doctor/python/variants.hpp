#pragma once

#include "doctor/python/installed.hpp"

namespace gpuenv::doctor {

// A package may ship one library for each release of CUDA or of torch, and load only one. Such variants have paths that
// differ only in a number after "cu", "cuda", "torch", "pt" or "cxx".

/// A package has variants, but none for this environment.
struct MissingVariant {
    Path example;
    std::string wanted;  ///< Such as "torch 2.5".
    std::string name;    ///< The file that it would look for, if that is known.
    bool is_needed;  ///< Variants for each minor release of torch are helpers, which build themselves or do without.
};

/// Sets of files, of which a package loads one each. A file that has no variants is a set of its own. Those for another
/// CUDA or another torch than the environment's are left out.
std::vector<std::vector<Path>> group_variants(const std::vector<Path>& files, const Installed& installed,
                                              std::vector<MissingVariant>& missing);

}  // namespace gpuenv::doctor
