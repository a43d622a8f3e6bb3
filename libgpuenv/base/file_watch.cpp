#include "base/file_watch.hpp"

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
    const std::lock_guard lock(mutex_);
    return state_;
}

void FileWatch::set(const std::string& path) {
    const std::lock_guard lock(mutex_);
    state_.path = path;
    ++state_.count;
}

FileAccess::FileAccess(const std::string& path) {
    if (own_watch != nullptr) own_watch->set(path);
}

FileAccess::~FileAccess() {
    if (own_watch != nullptr) own_watch->set({});
}

}  // namespace gpuenv
