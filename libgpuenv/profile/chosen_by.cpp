#include "profile/chosen_by.hpp"

#include <array>

#include "env/variables.h"

namespace gpuenv {
namespace {

constexpr std::array<std::string_view, 3> chosen_by_texts{"name", "default", "auto"};

}  // namespace

std::string text_of(ChosenBy how) {
    return std::string(chosen_by_texts.at(static_cast<std::size_t>(how)));
}

ChosenBy chosen_by(const Environment& environment) {
    for (const ChosenBy how : {ChosenBy::partition_default, ChosenBy::automatic}) {
        if (text_of(environment, chosen_by_variable) == text_of(how)) return how;
    }
    return ChosenBy::name;
}

bool is_under_default(const Environment& environment) {
    return chosen_by(environment) == ChosenBy::partition_default;
}

}  // namespace gpuenv
