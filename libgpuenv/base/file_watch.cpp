#include "base/file_watch.hpp"

#include <algorithm>
#include <utility>

namespace gpuenv {
namespace {

thread_local FileWatch* own_watch = nullptr;

}  // namespace

FileWatch::Reporting::Reporting(FileWatch& watch) : outer_(std::exchange(own_watch, &watch)) {}

FileWatch::Reporting::~Reporting() {
    own_watch = outer_;
}

FileWatch::State FileWatch::state() const {
    State state{"", count_};
    for (const auto* letter = path_.data(); *letter != '\0'; ++letter) state.path += *letter;
    return state;
}

void FileWatch::set(const std::string& path) {
    const std::size_t size = std::min(path.size(), path_.size() - 1);
    for (std::size_t at = 0; at <= size; ++at) path_[at].store(at < size ? path[at] : '\0', std::memory_order_relaxed);
    ++count_;
}

FileAccess::FileAccess(const std::string& path) {
    if (own_watch != nullptr) own_watch->set(path);
}

FileAccess::~FileAccess() {
    if (own_watch != nullptr) own_watch->set({});
}

}  // namespace gpuenv
