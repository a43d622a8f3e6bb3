#include "gpu/package_builds.hpp"

#include "support.hpp"

using namespace gpuenv;

TEST_CASE("a build is offered only where PyPI has it with CUDA") {
    const auto offered = [](const char* framework, int gpu, int driver, Source source) {
        const PackageBuild* build = build_for(framework, {{{gpu, ""}}, Version{driver}, ""}, source);
        return std::string(build == nullptr ? "none" : build->requirement);
    };
    CHECK(offered("torch", 90, 550, Source::pypi_x86) == "torch==2.10.0");
    CHECK(offered("torch", 90, 550, Source::pypi_arm) == "none");
    CHECK(offered("torch", 90, 580, Source::pypi_arm) == "torch>=2.11");
    CHECK(offered("tensorflow", 90, 580, Source::pypi_arm) == "none");
    CHECK(offered("jax", 90, 550, Source::pypi_arm) == "jax[cuda12]>=0.6.0");
    CHECK(offered("jax", 80, 470, Source::pypi_x86) == "none");
    CHECK(offered("jax", 80, 470, Source::anywhere) == "jax[cuda11_pip]==0.4.25");
}
