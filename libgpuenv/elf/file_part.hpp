#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/files.hpp"

namespace gpuenv {

/// A range of a file, mapped for as long as a copy of this lives.
class FilePart {
public:
    FilePart() = default;
    /// Throws if there is no address space left, since that says nothing about the file.
    FilePart(const Descriptor& file, std::uint64_t offset, std::uint64_t size);

    [[nodiscard]] std::string_view bytes() const { return bytes_; }

private:
    std::shared_ptr<void> mapping_;
    std::string_view bytes_;
};

}  // namespace gpuenv
