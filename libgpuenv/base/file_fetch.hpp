#pragma once

#include <future>
#include <memory>
#include <optional>

#include "base/file_work.hpp"

namespace gpuenv {

inline constexpr std::size_t fetch_size_limit = std::size_t{4} << 20U;

struct Fetched {
    Path path;
    int error = 0;  ///< An errno.
    mode_t mode = 0;
    std::string bytes{};

    /// Throws as `read_file` does.
    [[nodiscard]] const std::string& text() const;
    /// As `matching_entries` gives them. Throws if this is no directory that can be read.
    [[nodiscard]] std::vector<Path> entries(const char* pattern) const;
};

/// Reads files and directories in the background, as safely as `FileWork` and at a tenth of a fork's cost, which a
/// launch would notice. Its children come from vfork and share this process's heap, so they make only raw system calls.
class FileFetch {
public:
    explicit FileFetch(const std::vector<Path>& paths);
    FileFetch(const FileFetch&) = delete;
    FileFetch& operator=(const FileFetch&) = delete;
    ~FileFetch();

    /// One for each path. Throws FileHangs.
    const std::vector<Fetched>& result(Seconds timeout);

private:
    struct Exchange;
    [[nodiscard]] bool ends_within(Seconds timeout) const;

    std::vector<Path> paths_;
    std::shared_ptr<Exchange> exchange_;
    std::shared_future<std::vector<Fetched>> fetched_;
    std::optional<pthread_t> thread_;
};

}  // namespace gpuenv
