#include <random>

#include "explain/pattern_set.hpp"
#include "explain/problem.hpp"
#include "support.hpp"

using namespace gpuenv;

TEST_CASE("a set of patterns finds exactly what a search for each would") {
    std::mt19937 chance(7);
    const auto random_text = [&](std::size_t size) {
        std::string text;
        while (text.size() < size) text += chance() % 2 == 0 ? 'a' : 'b';
        return text;
    };
    std::vector<explain::PatternSet::Match> matches;
    for (int round = 0; round < 50; ++round) {
        Strings patterns;
        while (patterns.size() < 8) patterns.push_back(random_text(chance() % 4) + "*" + random_text(6 + chance() % 3));
        const explain::PatternSet set(patterns);
        for (int trial = 0; trial < 20; ++trial) {
            const std::string line = random_text(chance() % 60);
            set.match(line, matches);
            const auto expected = std::count_if(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
                const Strings parts = split(pattern, '*');
                return mentions(line, parts[0]) &&
                       mentions(line.substr(line.find(parts[0]) + parts[0].size()), parts[1]);
            });
            REQUIRE(std::ssize(matches) == expected);
        }
    }
}

TEST_CASE("each problem has an id of its own, and a next step") {
    for (const explain::Problem* problem : explain::all_problems()) {
        CHECK(&explain::problem_called(problem->id) == problem);
        CHECK(problem->fix.empty() == (problem->blame == explain::Blame::none));
    }
}
