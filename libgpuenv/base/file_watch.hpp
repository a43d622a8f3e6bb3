#pragma once

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>
#include <string>

namespace gpuenv {

/// Tells another thread which file this one is waiting for, so that a message about a hang can name it. It has no
/// lock and no pointer, so in shared memory it tells another process too.
class FileWatch {
public:
    struct State {
        std::string path;         ///< Empty between accesses.
        std::uint64_t count = 0;  ///< Tells a long access from several to the same file.

        bool operator==(const State&) const = default;
    };

    /// This thread reports to a watch for as long as one of these lives.
    class Reporting {
    public:
        explicit Reporting(FileWatch& watch);
        Reporting(const Reporting&) = delete;
        Reporting& operator=(const Reporting&) = delete;
        ~Reporting();

    private:
        FileWatch* outer_;
    };

    [[nodiscard]] State state() const;

private:
    friend class FileAccess;
    void set(const std::string& path);

    std::atomic<std::uint64_t> count_ = 0;
    std::array<std::atomic<char>, PATH_MAX> path_{};
};

/// Lives for as long as one access to a file takes.
class FileAccess {
public:
    explicit FileAccess(const std::string& path);
    FileAccess(const FileAccess&) = delete;
    FileAccess& operator=(const FileAccess&) = delete;
    ~FileAccess();
};

}  // namespace gpuenv
