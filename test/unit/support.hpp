#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "config/config_reader.hpp"

namespace gpuenv {

/// Throws if it has any error.
inline Config config_of(const std::string& text) {
    Config config = parse_config({{"/etc/test.json", text}});
    if (!config.problems.empty()) throw ConfigError(config.problems);
    return config;
}

/// The message that `work` throws. Empty if it throws none.
template <typename Work>
std::string error_of(Work work) {
    try {
        work();
    } catch (const Error& error) {
        return error.what();
    }
    return "";
}

/// A temporary directory.
struct Scratch {
    Scratch() {
        std::string pattern = "/tmp/gpuenv-unit-XXXXXX";
        path = mkdtemp(pattern.data());
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }

    Path path;
};

}  // namespace gpuenv

#define CHECK_MENTIONS(text, part)              \
    do {                                        \
        const std::string whole = (text);       \
        INFO(whole);                            \
        CHECK(gpuenv::mentions(whole, (part))); \
    } while (false)
