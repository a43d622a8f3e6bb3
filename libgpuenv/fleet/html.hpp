#pragma once

#include "base/text.hpp"

namespace gpuenv::fleet {

/// Text for an element or for an attribute in quotes. Everything that comes from Slurm or from a report passes here.
inline std::string html(std::string_view text) {
    std::string escaped;
    for (const char c : printable(text)) {
        if (mentions("<>&\"'", {&c, 1})) {
            escaped += "&#" + std::to_string(c) + ';';
        } else {
            escaped += c;
        }
    }
    return escaped;
}

}  // namespace gpuenv::fleet
