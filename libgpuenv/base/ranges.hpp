#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

namespace gpuenv {

template <typename Range, typename Value>
bool contains(const Range& range, const Value& value) {
    return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

/// The first item that matches, or null.
template <typename Range, typename Match>
auto* find_first(Range& range, Match match) {
    const auto found = std::find_if(std::begin(range), std::end(range), match);
    return found == std::end(range) ? nullptr : &*found;
}

template <typename Range, typename Match>
bool has_any(const Range& range, Match match) {
    return find_first(range, match) != nullptr;
}

/// `items`, less those that are in `unwanted`.
template <typename List>
List except(List items, const List& unwanted) {
    std::erase_if(items, [&](const auto& item) { return contains(unwanted, item); });
    return items;
}

template <typename List>
void push_unique(List& items, const typename List::value_type& item) {
    if (!contains(items, item)) items.push_back(item);
}

/// Past `limit`, the oldest items go.
template <typename List>
void push_bounded(List& items, const typename List::value_type& item, std::size_t limit) {
    items.push_back(item);
    while (items.size() > limit) items.erase(items.begin());
}

}  // namespace gpuenv
