#include "doctor/symbols.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <memory>

#include "base/text.hpp"

namespace gpuenv::doctor {

bool is_torch_symbol(std::string_view symbol) {
    return symbol.starts_with("aoti_torch_") ||
           (symbol.starts_with("_Z") &&
            (mentions(symbol, "3c10") || mentions(symbol, "N2at") || mentions(symbol, "NK2at") ||
             mentions(symbol, "N5torch") || mentions(symbol, "N6caffe2")));
}

std::string readable_symbol(const std::string& symbol) {
    const std::unique_ptr<char, decltype(&std::free)> plain(
        symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
    return plain ? fmt::format("{} ({})", excerpt(symbol, 200), excerpt(plain.get(), 100)) : excerpt(symbol, 200);
}

}  // namespace gpuenv::doctor
