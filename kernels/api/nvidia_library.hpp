#pragma once

#include <stdexcept>
#include <string>

#include "health/protocol.hpp"

namespace gpuenv::probe {

using health::Reason;
using health::Status;

/// Ends a check early, with the status that the cause deserves.
class StopCheck : public std::runtime_error {
public:
    StopCheck(Status status, const std::string& message, Reason cause = Reason::other)
        : std::runtime_error(message), status_(status), cause_(cause) {}
    [[nodiscard]] Status status() const { return status_; }
    [[nodiscard]] Reason cause() const { return cause_; }

private:
    Status status_;
    Reason cause_;
};

/// For a check that applies here, but cannot be carried out.
inline StopCheck cannot_run(const std::string& message, Status status = Status::skipped) {
    return {status, message, Reason::could_not_run};
}

/// No file of that name is where the loader looks. What that means, the caller knows.
class LibraryNotFound : public StopCheck {
public:
    explicit LibraryNotFound(const std::string& message) : StopCheck(Status::skipped, message) {}
};

/// One of NVIDIA's libraries, opened at run time and never closed.
class NvidiaLibrary {
public:
    /// Looks in `directories`, then wherever the loader does. `name` can also be a whole path. Throws StopCheck.
    NvidiaLibrary(const std::string& name, const Strings& directories);

    [[nodiscard]] const std::string& file() const { return file_; }
    /// Whether it is from one of `directories`.
    [[nodiscard]] bool is_from_config() const { return from_config_; }
    /// Null if it is not there.
    [[nodiscard]] void* find(const char* symbol) const;

private:
    void* handle_ = nullptr;
    std::string file_;
    bool from_config_ = false;
};

/// Any function may be missing from an old library. That stops the check that calls it, and no other.
template <typename Signature>
class Function;

template <typename Result, typename... Parameters>
class Function<Result(Parameters...)> {
public:
    Function(const NvidiaLibrary& library, const char* name)
        : name_(name), address_(reinterpret_cast<Result (*)(Parameters...)>(library.find(name))) {}

    [[nodiscard]] const char* name() const { return name_; }
    explicit operator bool() const { return address_ != nullptr; }

    Result operator()(Parameters... arguments) const {
        if (address_ == nullptr) throw cannot_run(std::string("the library is too old to have ") + name_);
        return address_(arguments...);
    }

private:
    const char* name_;
    Result (*address_)(Parameters...);
};

// The headers' macros turn a name into its current version, such as cuMemAlloc_v2, before it becomes a string here.
#define GPUENV_NAME_OF(symbol) #symbol
// clang-format off
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GPUENV_FUNCTION(symbol) Function<decltype(::symbol)> symbol{library, GPUENV_NAME_OF(symbol)}
// For exactly this version of a function, whichever the headers have.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GPUENV_FUNCTION_AS(symbol, ...) Function<__VA_ARGS__> symbol{library, #symbol}
// clang-format on

}  // namespace gpuenv::probe
