#include "base/files.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuenv {

void Descriptor::close() {
    if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

std::string errno_text() {
    return std::generic_category().message(errno);
}

std::string read_file(const Path& path, std::size_t limit) {
    const std::string name = printable(path.native());
    // O_NONBLOCK: opening a FIFO would wait for a writer.
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) fail("cannot read {}: {}", name, errno_text());
    if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is not a regular file", name);

    std::string content;
    content.reserve(std::min(static_cast<std::size_t>(status.st_size), limit));
    std::array<char, 16384> block{};
    while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) {
        if (count < 0) fail("cannot read {}: {}", name, errno_text());
        content.append(block.data(), static_cast<std::size_t>(count));
        if (content.size() > limit) fail("{} is larger than the limit of {} bytes", name, limit);
    }
    return content;
}

std::string read_if_possible(const Path& path) {
    try {
        return read_file(path, std::size_t{4} << 20U);
    } catch (const Error&) {
        return "";
    }
}

void replace_file(const Path& path, std::string_view content) {
    std::string draft = path.native() + ".XXXXXX";
    const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file) fail("cannot write {}: {}", printable(path.native()), errno_text());
    errno = ENOSPC;  // A short write sets none.
    if (write(file.get(), content.data(), content.size()) != static_cast<ssize_t>(content.size()) ||
        fchmod(file.get(), 0644) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
        const std::string cause = errno_text();
        unlink(draft.c_str());
        fail("cannot write {}: {}", printable(path.native()), cause);
    }
}

bool is_file(const Path& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored);
}

bool is_folder(const Path& path) {
    std::error_code ignored;
    return std::filesystem::is_directory(path, ignored);
}

bool is_program(const Path& path) {
    return is_file(path) && access(path.c_str(), X_OK) == 0;
}

bool same_file(const Path& left, const Path& right) {
    std::error_code ignored;
    return std::filesystem::equivalent(left, right, ignored);
}

Path resolved(const Path& path) {
    std::error_code error;
    Path real = std::filesystem::canonical(path, error);
    return error ? path : real;
}

std::vector<Path> matching_entries(const Path& folder, const char* pattern) {
    std::vector<Path> found;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
        if (fnmatch(pattern, entry->path().filename().c_str(), FNM_PERIOD) == 0) found.push_back(entry->path());
    }
    std::sort(found.begin(), found.end());
    return found;
}

std::vector<Path> matching_paths(const Path& pattern) {
    return matching_entries(pattern.parent_path(), pattern.filename().c_str());
}

Path tidy(const std::string& path) {
    Path clean;
    for (const Path& part : Path(path)) {
        if (!part.empty()) clean /= part;
    }
    return clean;
}

}  // namespace gpuenv
