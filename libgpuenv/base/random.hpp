#pragma once

#include <fmt/ranges.h>
#include <sys/random.h>

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"

namespace gpuenv {

/// 32 hexadecimal digits that nobody can guess.
inline std::string random_token() {
    std::array<unsigned char, 16> bytes{};
    if (getentropy(bytes.data(), bytes.size()) != 0) fail("the kernel gives no random numbers: {}", errno_text());
    return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace gpuenv
