#pragma once

#include "doctor/python/packages.hpp"

namespace gpuenv::doctor {

/// `requirements`, and one more for each installed package that must change its version with them, as torchvision must
/// with torch. pip would otherwise break such a package, and uv would find no solution.
Strings with_dependents(Strings requirements, const Packages& packages);

}  // namespace gpuenv::doctor
